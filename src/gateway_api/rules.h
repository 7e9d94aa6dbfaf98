#pragma once

#include <set>

#include "gateway_api/references.h"
#include "proxy/route_table.h"

namespace fairlead::gateway_api {

struct ListenerPort {
  bool operator<(const ListenerPort& other) const { return number < other.number; }

  uint16_t number = 0;
  bool has_tls = false;
};
using ListenerPorts = std::set<ListenerPort>;

struct RankedRoute {
  proxy::RoutePointer route;
  uint32_t rank;
  uint16_t listener_port;  // zero if it is the same on all
};

struct Rules {
  std::vector<RankedRoute> routes;  // in the order written
  Flaw invalid;                     // the first rule that is closed
  bool any_valid = false;
};

// A rule that cannot be applied still matches, and answers 500.
Rules read_rules(const Node& rules, const ListenerPorts& listener_ports, References& references);

}  // namespace fairlead::gateway_api
