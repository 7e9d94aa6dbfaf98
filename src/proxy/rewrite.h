#pragma once

#include "proxy/route_table.h"

// The target that a route's backend sees.
namespace fairlead::proxy {

// The query stays.
void set_path(http::Head& request, std::string path);

// Fills in `facts.groups` with parts of the path as it was sent, though the pattern matched `decoded`.
void capture_groups(const Route& route, std::string_view decoded, policy::Facts& facts);

// False if the result has dot segments: `/app(.*)` to `/files/$1` would turn `/app../x` into `/files/../x`.
bool rewrite(const Route& route, const policy::Facts& facts, http::Head& request);

// Adds the fields from which the backend can tell what the client asked for.
void tell_of_rewrite(const Route& route, const policy::Facts& facts, http::Head& request);

}  // namespace fairlead::proxy
