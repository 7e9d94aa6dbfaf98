#include "tunnel/pod_finder.h"

#include <algorithm>
#include <format>
#include <tuple>

#include "kube/resource.h"
#include "net/ascii.h"
#include "net/number.h"

namespace fairlead::tunnel {
namespace {

// A right to single pods by name takes a review for each.
constexpr size_t kMostSingleReviews = 256;

bool is_staying(const Pod& pod) { return !pod.terminating; }

void put_first(std::vector<Pod>& pods, const std::function<bool(const Pod&)>& preferred) {
  std::ranges::sort(pods, {}, [&](const Pod& pod) { return std::tuple(!preferred(pod), std::tie(pod.ns, pod.name)); });
}

// The pod's port that the Service's leads to; zero if there is none.
uint16_t target_port(const kube::Node& service, uint16_t port, const Pod& pod) {
  for (const kube::Node& entry : service["spec"]["ports"].children) {
    if (entry["port"].text != std::to_string(port) || entry["protocol"].text != "TCP") continue;
    const std::string& target = entry["targetPort"].text;
    const auto named = pod.named_ports.find(target);
    return net::parse_number<uint16_t>(target).value_or(named == pod.named_ports.end() ? 0 : named->second);
  }
  return 0;
}

Refusal ambiguous(std::string_view name, const Pod& one, const Pod& other) {
  return {409, std::format("several SkyPilot clusters or pods are named {}, such as {}/{} and {}/{}; name the "
                           "namespace or the pod",
                           name, one.ns, one.name, other.ns, other.name)};
}

}  // namespace

std::string PodFinder::home() const {
  constexpr std::string_view kAccount = "system:serviceaccount:";
  std::string_view name = user_.name;
  if (!name.starts_with(kAccount)) return served_.size() == 1 ? served_[0] : "default";
  name.remove_prefix(kAccount.size());
  return std::string(net::take_until(name, ':'));
}

Refusal PodFinder::forbidden(const std::string& what, const std::string& ns) const {
  return {403, std::format("{} may not reach {} in the namespace {}; name the right namespace, or ask for the right to "
                           "create pods/portforward there",
                           user_.name, what, ns)};
}

Task<bool> PodFinder::may_reach_all_of(std::string ns) {
  if (!whole_namespaces_.contains(ns)) {
    const bool allowed = co_await cluster_.may_reach(user_, ns, "");
    whole_namespaces_[ns] = allowed;
  }
  co_return whole_namespaces_[ns];
}

Task<bool> PodFinder::may_reach(const Pod& pod) {
  if (co_await may_reach_all_of(pod.ns)) co_return true;
  if (++single_reviews_ > kMostSingleReviews) co_return false;
  co_return co_await cluster_.may_reach(user_, pod.ns, pod.name);
}

Task<PodFinder::Found> PodFinder::find(Wish wish) {
  std::string_view name = wish.target;
  const bool bare = wish.skypilot_only || !name.contains('/');
  if (!wish.ns.empty() && !is_served(wish.ns)) {
    throw forbidden(wish.target, wish.ns);
  }
  if (bare) {
    std::optional<Pod> head = co_await skypilot_head(wish.ns, wish.target);
    if (head && wish.ns.empty() && head->ns != home()) {
      // Any tenant can give a pod any cluster's name, and let anyone reach it.
      const std::optional<Pod> own = co_await namesake_at_home(wish);
      if (own) throw ambiguous(wish.target, *own, *head);
    }
    if (head) co_return Found{std::move(*head), wish.port};
    if (wish.skypilot_only) {
      throw Refusal{404, std::format("{} may reach no running SkyPilot cluster named {}", user_.name, wish.target)};
    }
  }
  const std::string kind = bare ? "pod" : net::to_lower(net::take_until(name, '/'));
  const std::string ns = wish.ns.empty() ? home() : wish.ns;
  const std::string object(name);
  if (!kube::is_object_name(name)) {
    throw Refusal{bare ? 404 : 400, std::format("there is no {}; `fairlead targets` lists what there is", wish.target)};
  }
  if (!kube::is_object_name(ns) || !is_served(ns)) {
    throw forbidden(wish.target, ns);
  }
  if (kind == "pod" || kind == "pods" || kind == "po") co_return co_await named(ns, object, wish.port, bare);
  const bool service = kind == "svc" || kind == "service" || kind == "services";
  if (!service && kind != "deploy" && kind != "deployment" && kind != "deployments") {
    throw Refusal{400, "a target is pod/NAME, svc/NAME, deploy/NAME or a bare name"};
  }
  co_return co_await member_of(ns, service, object, wish.port);
}

Task<PodFinder::Found> PodFinder::named(std::string ns, std::string name, uint16_t port, bool or_cluster) {
  if (!co_await cluster_.may_reach(user_, ns, name)) throw forbidden("pod/" + name, ns);
  const std::string path = "/api/v1/namespaces/" + ns + "/pods/" + name;
  const kube::Node object = co_await cluster_.get(path);
  if (object.is_null()) {
    throw Refusal{404, std::format("there is no pod {}{} in the namespace {}; `fairlead targets` lists what there is",
                                   or_cluster ? "or SkyPilot cluster " : "", name, ns)};
  }
  Pod pod(object);
  // The address of one that has ended may be another's by now.
  if (pod.phase != "Running") throw Refusal{409, std::format("the pod {}/{} is {}, not Running", ns, name, pod.phase)};
  co_return Found{std::move(pod), port};
}

Task<PodFinder::Found> PodFinder::member_of(std::string ns, bool service, std::string name, uint16_t port) {
  const std::string what = (service ? "svc/" : "deploy/") + name;
  const std::string path = service ? std::format("/api/v1/namespaces/{}/services/{}", ns, name)
                                   : std::format("/apis/apps/v1/namespaces/{}/deployments/{}", ns, name);
  const bool may_know = co_await may_reach_all_of(ns);
  const auto refusal = [&](int status, std::string_view trouble) {
    return may_know ? Refusal{status, std::format("{} in the namespace {} {}", what, ns, trouble)}
                    : forbidden(what, ns);
  };
  const kube::Node object = co_await cluster_.get(path);
  if (object.is_null()) throw refusal(404, "does not exist");
  const kube::Node& selector = object["spec"]["selector"];
  const std::string labels =
      service ? selector_text(selector) : selector_text(selector["matchLabels"], selector["matchExpressions"]);
  if (labels.empty()) throw refusal(409, "selects no pods; name a pod");

  std::vector<Pod> pods = co_await cluster_.running_pods(ns, labels, is_staying);
  put_first(pods, &Pod::ready);
  bool lacks_port = false;
  for (Pod& pod : pods) {
    const uint16_t pod_port = service ? target_port(object, port, pod) : port;
    lacks_port |= pod_port == 0;
    if (pod_port == 0) continue;
    if (co_await may_reach(pod)) co_return Found{std::move(pod), pod_port};
  }
  throw lacks_port ? refusal(404, std::format("has no TCP port {}; name one of the Service's ports", port))
                   : refusal(409, "has no running pod");
}

Task<std::vector<Pod>> PodFinder::gather(std::string ns, std::string selector, std::function<bool(const Pod&)> keep) {
  std::vector<std::string> places = served_;
  if (!ns.empty() || places.empty()) places.assign(1, ns);
  std::vector<Pod> all;
  for (const std::string& place : places) {
    std::vector<Pod> pods = co_await cluster_.running_pods(place, selector, keep);
    std::ranges::move(pods, std::back_inserter(all));
  }
  co_return all;
}

Task<std::optional<Pod>> PodFinder::skypilot_head(std::string ns, std::string name) {
  const std::function<bool(const Pod&)> matches = [&name](const Pod& pod) {
    return is_staying(pod) && pod.skypilot_match(name) > 0;
  };
  std::vector<Pod> best;
  static constexpr std::array kHeads{"ray-node-type=head", "skypilot-head-node=1,ray-node-type!=head"};
  for (const std::string selector : kHeads) {
    std::vector<Pod> heads = co_await gather(ns, selector, matches);
    for (Pod& pod : heads) {
      const int lead = best.empty() ? 1 : pod.skypilot_match(name) - best[0].skypilot_match(name);
      if (lead < 0) continue;
      const bool allowed = co_await may_reach(pod);
      if (allowed && lead > 0) best.clear();
      if (allowed) best.push_back(std::move(pod));
    }
  }
  if (best.empty()) co_return std::nullopt;
  if (best.size() == 1) co_return std::move(best[0]);
  throw ambiguous(name, best[0], best[1]);
}

Task<std::optional<Pod>> PodFinder::namesake_at_home(Wish wish) {
  const std::string ns = home();
  if (!is_served(ns)) co_return std::nullopt;
  const std::function<bool(const Pod&)> matches = [&wish](const Pod& pod) {
    return is_staying(pod) && (pod.skypilot_match(wish.target) > 0 || (!wish.skypilot_only && pod.name == wish.target));
  };
  std::vector<Pod> pods = co_await gather(ns, "", matches);
  for (Pod& pod : pods) {
    if (co_await may_reach(pod)) co_return std::move(pod);
  }
  co_return std::nullopt;
}

Task<std::vector<Pod>> PodFinder::reachable(std::string ns) {
  std::vector<Pod> allowed;
  if (!ns.empty() && !is_served(ns)) co_return allowed;
  const bool everything = co_await may_reach_all_of(ns);
  std::vector<Pod> pods = co_await gather(ns, "", is_staying);
  // Reviews of single pods are limited, so they are spent first where such a right is likeliest.
  put_first(pods, [own = home()](const Pod& pod) { return pod.ns == own; });
  for (Pod& pod : pods) {
    bool listed = everything;
    if (!listed) listed = co_await may_reach(pod);
    if (listed) allowed.push_back(std::move(pod));
  }
  co_return allowed;
}

}  // namespace fairlead::tunnel
