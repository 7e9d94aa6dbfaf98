#include "proxy/route_table.h"

#include <algorithm>

#include "http/path.h"

namespace fairlead::proxy {
namespace {

using RoutePointer = std::shared_ptr<const Route>;

const RoutePointer* first_match(const VirtualHost& host, std::string_view path) {
  const auto found =
      std::ranges::find_if(host.routes, [path](const RoutePointer& route) { return route->matches(path); });
  return found == host.routes.end() ? nullptr : &*found;
}

int depth_of(const Route& route) { return static_cast<int>(std::ranges::count(route.prefix, '/')); }

void set_path(http::Head& request, std::string path) {
  request.target = request.arena.keep(path.append(request.query()));
}

RouteTable::Match match_every_reading(const VirtualHost& host, http::Head& request) {
  const std::string path = http::resolve_dot_segments(request.path());
  if (net::contains(path, "%00")) return {nullptr, {"the path has an escaped NUL"}};
  const std::vector<http::Reading> readings = http::readings_of(path);
  const RoutePointer* route = first_match(host, readings[0].path);
  for (const http::Reading& reading : readings) {
    if (first_match(host, reading.path) != route || (route && reading.shallowest < depth_of(**route))) {
      return {nullptr, {"the path is ambiguous: a backend could read its %2F, \\ or ; as leading outside its route"}};
    }
  }
  set_path(request, path);
  return {route ? *route : nullptr};
}

void replace_prefix(const Route& route, std::string_view replacement, http::Head& request) {
  const std::string_view rest = http::skip_segments(request.path(), depth_of(route));
  if (!rest.empty() && replacement.ends_with('/')) replacement.remove_suffix(1);
  set_path(request, replacement.empty() && rest.empty() ? "/" : std::string(replacement).append(rest));
}

}  // namespace

RouteTable::Match RouteTable::route(http::Head& request) const {
  const auto* host = hosts.find(net::split_host_port(request.authority).value_or(net::HostPort{}).host);
  if (!host) return {};
  Match match;
  if (!http::is_plain_path(request.path())) {
    match = match_every_reading(**host, request);
  } else if (const RoutePointer* route = first_match(**host, request.path())) {
    match.route = *route;
  }
  if (match.route && request.target != "*") {
    if (const auto& replacement = match.route->replacement) replace_prefix(*match.route, *replacement, request);
  }
  return match;
}

}  // namespace fairlead::proxy
