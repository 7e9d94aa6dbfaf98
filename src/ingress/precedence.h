#pragma once

#include <map>
#include <vector>

#include "ingress/entry.h"

namespace fairlead::ingress {

struct Claim {
  const Entry* entry;
  const Path* path;  // it has a route
  uint32_t since;    // when its namespace came to the host
};

using FindingsByEntry = std::map<const Entry*, Findings>;

// The routes of one host in the order in which they are tried, given their claims in order of seniority.
//
// Within a namespace, the order is ingress-nginx's. Between namespaces, a pattern counts only for the text that it must
// start with, and no request under a protected path goes to another namespace. Only a protected `/` spares the
// namespaces that came earlier.
std::vector<proxy::RoutePointer> order_routes(const std::vector<Claim>& claims, FindingsByEntry& findings);

}  // namespace fairlead::ingress
