#pragma once

#include "gateway_api/gateways.h"
#include "gateway_api/rules.h"

namespace fairlead::gateway_api {

// One name that a route has on one listener.
struct Placement {
  std::shared_ptr<Listener> listener;
  Text host;
  uint16_t closeness;  // of the route's own hostname: the greater comes first
  uint8_t parent;
  Kind first_kind;  // of the oldest route with this name there; if that is not its own, it is not served
};

// What became of a route. Most have the same, and share it.
struct Outcome {
  struct Parent {
    Node reference;
    Key gateway;
    Flaw refused{};
  };

  std::vector<Parent> parents{};  // those that are ours
  Flaw unresolved{};
  Flaw invalid{};
  bool any_valid = false;
  Findings findings{};
};

// One route, translated as far as it can be without the others.
struct RouteEntry {
  kube::Change id() const { return {kind, seniority.key}; }
  bool is_ours() const { return !outcome->parents.empty(); }
  bool is_served_at(const Placement& placement) const { return placement.first_kind == kind; }
  // Its Accepted condition for `outcome->parents[parent]`.
  Flaw refusal_by(size_t parent) const;
  Findings findings() const;

  Kind kind;
  uint32_t generation = 0;
  Seniority seniority{};
  std::shared_ptr<const Outcome> outcome{};
  std::vector<Placement> placements{};
  std::vector<RankedRoute> routes{};
  std::vector<kube::Change> dependencies{};
};

RouteEntry read_route(const kube::Packed& route, const Gateways& gateways, const TlsPolicies& policies,
                      const Grants& grants, ingress::Resources& resources);

}  // namespace fairlead::gateway_api
