#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "proxy/route_table.h"

namespace fairlead::proxy {

// Asked only if there is an https backend, since loading the system's authorities takes time and memory.
using TrustSource = std::function<std::shared_ptr<const net::TlsTrust>()>;

// The table for rules of the form `[[HOST][/PREFIX]=]URL`. A host's own rules come first, then its wildcard's, then
// those with no host; among each, the longest prefix. Throws std::invalid_argument.
RouteTable routes_from_flags(const std::vector<std::string>& rules, const TrustSource& trust);

}  // namespace fairlead::proxy
