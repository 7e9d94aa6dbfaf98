#pragma once

#include "gateway_api/sites.h"

namespace fairlead::gateway_api {

// Keeps a route table's ports equal to what the store's objects say. It does no I/O, and a change costs what it
// touches.
class Translator {
 public:
  struct News {
    bool table_changed = false;
    std::set<kube::Change> touched;  // their status and findings may have changed
  };

  explicit Translator(ingress::Resources& resources) : resources_(resources), policies_(resources) {}

  // `taken` are the ports of TCP services.
  News update(const std::vector<kube::Change>& changes, const std::set<uint16_t>& taken = {});
  // Those that the system would not open.
  News set_refused_ports(const std::set<uint16_t>& ports);

  const Sites& sites() const { return sites_; }
  const ingress::Resources& resources() const { return resources_; }
  const TlsPolicies& policies() const { return policies_; }
  // Null if there is none. A route is found even if it is not ours.
  const GatewayEntry* gateway(const Key& key) const;
  const RouteEntry* route(const kube::Change& id) const;
  // The Gateways of the routes that use its Services.
  std::set<Key> ancestors_of(const TlsPolicy& policy) const;
  // Its Accepted condition.
  Flaw refusal_of(const Listener& listener) const;
  // Of any kind of object.
  Findings findings_of(const kube::Change& id) const;

 private:
  struct ById {
    using is_transparent = void;
    static kube::Change of(const RouteEntry& entry) { return entry.id(); }
    static kube::Change of(const kube::Change& id) { return id; }
    bool operator()(const auto& a, const auto& b) const { return of(a) < of(b); }
  };

  void refresh_policies(const std::set<kube::Change>& changed, std::set<Key>& services);
  bool refresh_gateways(const std::set<kube::Change>& changed, std::set<kube::Change>& for_routes);
  bool refresh_gateway(const Key& key);
  void refresh_route(const kube::Change& id);
  void index(RouteEntry& entry, bool present);
  std::vector<const RouteEntry*> users_of(const Key& service) const;
  Findings findings_of(const GatewayEntry& gateway) const;

  ingress::Resources& resources_;
  std::set<kube::Change> touched_;
  Grants grants_;
  Gateways gateways_;
  TlsPolicies policies_;
  std::set<RouteEntry, ById> routes_;
  // Only Services change often enough to be worth an index. For the rest, the routes are gone through.
  std::set<std::pair<Key, const RouteEntry*>> service_users_;
  Sites sites_{touched_};
  std::set<uint16_t> taken_ports_;
  std::set<uint16_t> refused_ports_;
};

}  // namespace fairlead::gateway_api
