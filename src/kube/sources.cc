#include "kube/sources.h"

#include <deque>

#include "kube/discovery.h"
#include "kube/fetcher.h"
#include "kube/file_source.h"
#include "kube/mirror.h"
#include "kube/resource.h"

namespace fairlead::kube {
namespace {

// All that is read from one cluster.
class ClusterSource {
 public:
  ClusterSource(const SourceOptions& options, Store& store, ProblemLog& log, const std::function<void()>& on_state)
      : api_(load_config(options.kubeconfig, options.context)),
        cluster_{api_, store, log, options.once},
        secrets_(cluster_, Kind::secret, options.namespaces),
        config_maps_(cluster_, Kind::config_map, options.namespaces) {
    std::set<std::string> namespaces(options.namespaces.begin(), options.namespaces.end());
    for (const std::string& ns : namespaces) {
      if (!is_object_name(ns))
        throw std::invalid_argument("--watch-namespace: \"" + ns + "\" is not the name of a namespace");
    }
    if (namespaces.empty()) namespaces = {""};
    mirrors_.emplace_back(cluster_, Kind::ingress_class, "", Text(), on_state);
    for (const Kind kind : kNeeded) {
      for (const std::string& ns : namespaces) mirrors_.emplace_back(cluster_, kind, ns, Text(), on_state);
    }
    for (const auto& [ns, name] : std::set(options.extra_services.begin(), options.extra_services.end())) {
      if (options.namespaces.empty() || namespaces.contains(ns.str()) || !is_object_name(ns)) continue;
      for (const Kind kind : {Kind::service, Kind::endpoint_slice})
        mirrors_.emplace_back(cluster_, kind, ns.str(), name, on_state);
    }
    store.on_demand = [this](Kind kind, const Key& key) {
      (kind == Kind::secret ? secrets_ : config_maps_).on_demand(key);
    };
    if (!options.gateway_api) return;
    discovery_.emplace(
        cluster_, [this] { return has_needed(); },
        [this, namespaces, on_state](const std::vector<Kind>& kinds) {
          if (!kinds.empty()) catch_up_by_ = net::Loop::current().now() + std::chrono::seconds(2);
          mirror_discovered(kinds, namespaces, on_state);
          on_state();
        });
  }

  // One forbidden namespace does not hold up the others. But a replica that can read no routes at all must not
  // become ready, and take the place of one that can.
  bool has_needed() const {
    const auto listed = [&](Kind kind) {
      return std::ranges::any_of(
          mirrors_, [&](const Mirror& m) { return m.kind() == kind && m.state() == Mirror::State::listed; });
    };
    return cluster_.once || std::ranges::all_of(kNeeded, listed);
  }
  bool synced() const {
    return (!discovery_ || discovery_->answered()) && has_needed() &&
           std::ranges::none_of(mirrors_, [](const Mirror& m) { return m.state() == Mirror::State::waiting; });
  }

  // Kinds that appear together apply together, lest a route serve ahead of its policy; but they hold up the rest only
  // so long.
  bool is_catching_up() const { return net::Loop::current().now() < catch_up_by_ && !synced(); }

  ApiClient& api() { return api_; }

 private:
  static constexpr std::array kNeeded{Kind::ingress, Kind::service, Kind::endpoint_slice};

  // HTTP and gRPC routes are read only after the policies that may demand TLS for their backends.
  void mirror_discovered(std::vector<Kind> kinds, const std::set<std::string>& namespaces,
                         const std::function<void()>& on_state) {
    std::vector<Kind> held_back;
    for (const Kind kind : {Kind::http_route, Kind::grpc_route}) {
      if (std::ranges::contains(kinds, Kind::backend_tls_policy) && std::erase(kinds, kind) > 0)
        held_back.push_back(kind);
    }
    for (const Kind kind : kinds) {
      for (const std::string& ns : is_namespaced(kind) ? namespaces : std::set<std::string>{""}) {
        const auto on_policies = [this, held_back, ns, on_state, position = mirrors_.size()] {
          if (mirrors_[position].state() == Mirror::State::listed) {
            for (const Kind route : held_back) mirrors_.emplace_back(cluster_, route, ns, Text(), on_state);
          }
          on_state();
        };
        mirrors_.emplace_back(cluster_, kind, ns, Text(), kind == Kind::backend_tls_policy ? on_policies : on_state);
      }
    }
  }

  ApiClient api_;
  Cluster cluster_;
  Fetcher secrets_;
  Fetcher config_maps_;
  std::deque<Mirror> mirrors_;
  std::optional<Discovery> discovery_;
  net::Time catch_up_by_;
};

}  // namespace

struct Sources::Parts {
  Parts(const SourceOptions& options, Store& store, std::function<void(const std::vector<Change>&)> on_change)
      : log(options.once),
        files(options.files, !options.once, store, log),
        announce([this, &store, on_change = std::move(on_change)] {
          if (!announced && cluster && !cluster->synced()) return;
          if (cluster && cluster->is_catching_up()) return announce.start(std::chrono::milliseconds(100));
          const std::vector<Change> changes = store.take_changes();
          if (!std::exchange(announced, true) || !changes.empty()) on_change(changes);
        }) {
    store.on_change = [this] { announce.start({}); };
    if (options.cluster) cluster = std::make_unique<ClusterSource>(options, store, log, store.on_change);
    announce.start({});
  }

  ProblemLog log;
  FileSource files;
  std::unique_ptr<ClusterSource> cluster;
  bool announced = false;
  net::Timer announce;
};

Sources::Sources(const SourceOptions& options, std::function<void(const std::vector<Change>&)> on_change)
    : parts_(std::make_unique<Parts>(options, store_, std::move(on_change))) {}

Sources::~Sources() = default;

std::vector<Problem> Sources::problems() const { return parts_->log.all(); }

ApiClient* Sources::api() const { return parts_->cluster ? &parts_->cluster->api() : nullptr; }

std::string Sources::cluster_ca() const { return api() ? api()->authorities() : ""; }

}  // namespace fairlead::kube
