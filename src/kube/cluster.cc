#include "kube/cluster.h"

#include <format>

#include "kube/resource.h"

namespace fairlead::kube {
namespace {

constexpr auto kServer = "server";

std::string action(std::string_view verbs, Kind kind, std::string_view ns) {
  const auto& [group, plural] = resource_of(kind);
  const std::string scope = ns.empty() ? "across the cluster" : std::format("in namespace {}", ns);
  return std::format("{} {}{}{} {}", verbs, plural, group.empty() ? "" : ".", group, scope);
}

std::string subject_of(Kind kind, const Key& key) { return std::format("object {} {}", name_of(kind), key.text()); }

}  // namespace

void Cluster::report(std::string_view verbs, Kind kind, std::string_view ns, const Response& response) const {
  const std::string wish = action(verbs, kind, ns);
  const Config& config = api.config();
  if (response.status == 403) {
    const std::string_view advice = kind == Kind::ingress_class ? "; until then, classes are matched by name alone"
                                    : ns.empty() && is_namespaced(kind) ? ", or name namespaces with --watch-namespace"
                                                                        : "";
    log.set_once(wish, {"cluster", std::format("forbidden to {}; grant that to {}{}", wish, config.origin, advice)});
  } else if (response.status == 404) {
    if (is_packed(kind)) return;  // its CRD has been removed
    log.set_once(wish,
                 {"cluster",
                  std::format("cannot {}: {} does not serve them; check the URL, and that Kubernetes is 1.21 or later",
                              wish, config.server.text())});
  } else {
    const std::string cause =
        response.status == 401 ? "it refuses the credentials from " + config.origin : response.describe();
    log.set_once(kServer, {"cluster", std::format("cannot read from the API server {}: {}{}", config.server.text(),
                                                  cause, once ? "" : "; keeping what is known, and trying again")});
  }
}

void Cluster::report_success(std::string_view verbs, Kind kind, std::string_view ns) const {
  if (once) return;  // what failed is not tried again, so it stays a problem
  if (log.clear(kServer)) log.say("cluster: the API server answers again");
  if (const std::string wish = action(verbs, kind, ns); log.clear(wish)) log.say("cluster: now able to " + wish);
}

void Cluster::put(Object object) const {
  const Meta& meta = meta_of(object);
  const Kind kind = kind_of(object);
  if (!tells_own_problem(kind)) {
    const std::string subject = subject_of(kind, meta.key());
    log.set(subject, meta.problem.empty() ? std::vector<Problem>() : std::vector{problem_of(kind, meta)});
  }
  store.put(std::move(object));
}

void Cluster::erase(Kind kind, const Key& key) const {
  log.clear(subject_of(kind, key));
  store.erase(kind, key);
}

}  // namespace fairlead::kube
