#pragma once

#include <map>

#include "gateway_api/grants.h"
#include "proxy/route_table.h"

namespace fairlead::gateway_api {

struct Listener {
  using Transport = server::Caller::Transport;
  enum class Protocol : uint8_t { http, https, tls, tcp, unknown };

  Transport transport() const;
  bool relays() const { return protocol >= Protocol::tls; }
  // It asks for its name even while it cannot serve, so that its requests go to no wider listener.
  bool claims() const { return served_port != 0 && !conflict; }
  bool serves() const { return claims() && !refused && !displaced && (protocol != Protocol::https || offer); }

  Seniority gateway;
  std::string name{};
  Text hostname{};
  Protocol protocol = Protocol::unknown;
  uint16_t port = 0;
  uint16_t served_port = 0;  // in the route table; zero if it cannot have one
  std::vector<Kind> kinds{};
  Node namespaces{};
  Flaw refused{};
  Flaw conflict{};  // within its Gateway

  // These change while the Gateway stays as it is.
  Flaw unresolved{};
  std::shared_ptr<const net::TlsOffer> offer{};
  Node offered_by{};  // the reference that `offer` came from
  Flaw displaced{};   // by an older Gateway, or by a TCP service
  int attached_routes = 0;
};

struct GatewayEntry {
  // Whether routes attach to it as they did to `other`.
  bool has_listeners_of(const GatewayEntry& other) const;

  Seniority seniority;
  uint32_t generation = 0;
  Text spec{};
  Flaw refused{};
  std::vector<std::shared_ptr<Listener>> listeners{};
  Findings findings{};
  std::vector<kube::Change> dependencies{};
  bool waits = false;  // for a Secret
};

using Gateways = std::map<Key, GatewayEntry>;

// Empty if it is ours. Of a GatewayClass or a Gateway.
std::string why_not_ours(const kube::Packed& object, const ingress::Resources& resources);
Flaw flaw_of_class(const kube::Packed& gateway_class);

// `previous`, which may be null, lends its certificates in place of ones that have turned bad.
GatewayEntry read_gateway(const kube::Packed& gateway, const GatewayEntry* previous, const Grants& grants,
                          ingress::Resources& resources);

}  // namespace fairlead::gateway_api
