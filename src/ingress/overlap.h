#pragma once

#include <string>

#include "proxy/route_table.h"

namespace fairlead::ingress {

// A closed route with the name and the requests of `route`.
proxy::RoutePointer close_route(const proxy::Route& route, const std::string& why);

// The same for only those of its requests that `other` matches too. Null if that is all of them, or cannot be told.
// Unless one of them is a pattern, `route` must lie under `other`.
proxy::RoutePointer close_overlap(const proxy::Route& route, const proxy::Route& other, const std::string& why);

}  // namespace fairlead::ingress
