#include "proxy/route_table.h"

#include <algorithm>

#include "http/path.h"

namespace fairlead::proxy {
namespace {

using Found = VirtualHost::Found;

constexpr http::Fault kAmbiguous{"the path is ambiguous: a backend could read it as leading outside its route"};

// The routes that can apply to one request. The operator's flags come before any tenant's objects, except for a
// bare `--to URL`, which takes what is left.
struct Candidates {
  Found find(std::string_view path) {
    const Found flagged = from_flags ? (*from_flags)->find(path) : Found{};
    if (!from_objects || (flagged.route && (*flagged.route)->name != "/")) return flagged;
    const Found found = (*from_objects)->find(path, &allowance);
    return found.route || found.too_costly ? found : flagged;
  }

  const std::shared_ptr<const VirtualHost>* from_flags;
  const std::shared_ptr<const VirtualHost>* from_objects;
  policy::Regex::Allowance allowance{};
};

// How many segments the route's own path pins down.
int depth_of(const Route& route) { return static_cast<int>(std::ranges::count(route.path, '/')); }

bool stays_inside(const Route& route, const http::Reading& reading) {
  if (reading.shallowest == http::Reading::kNeverClimbs) return true;
  const bool rewritten = route.policy && route.policy->rewrite;
  return route.match != Route::Match::regex && !rewritten && reading.shallowest >= depth_of(route);
}

void set_path(http::Head& request, std::string path) {
  request.target = request.arena.keep(path.append(request.query()));
}

void capture_groups(const Route& route, std::string_view decoded, policy::Facts& facts) {
  route.regex->match(decoded, &facts.groups);
  for (std::string_view& group : facts.groups) {
    const auto begin = static_cast<size_t>(group.data() - decoded.data());
    group = group.empty() ? "" : http::raw_part(facts.path, begin, begin + group.size());
  }
}

std::string replace_prefix(const Route& route, std::string_view replacement, std::string_view path) {
  const std::string_view rest = http::raw_part(path, route.path.size(), std::string_view::npos);
  if (rest.starts_with('/') && replacement.ends_with('/')) replacement.remove_suffix(1);
  std::string result(replacement);
  if (route.path.ends_with('/') && !rest.empty() && !result.ends_with('/')) result += '/';
  return http::make_target(result.append(rest));
}

// False if the result has dot segments: `/app(.*)` to `/files/$1` would turn `/app../x` into `/files/../x`.
bool rewrite(const Route& route, const policy::Facts& facts, http::Head& request) {
  if (route.policy && route.policy->rewrite) {
    std::string target = http::make_target(route.policy->rewrite->expand(facts));
    const std::string_view query = request.query();
    if (!net::contains(target, "?")) {
      target += query;
    } else if (target.ends_with('?')) {  // nginx's way to drop the query
      target.pop_back();
    } else if (query.size() > 1) {
      target.append("&").append(query.substr(1));
    }
    request.target = request.arena.keep(target);
  } else if (route.replacement) {
    set_path(request, replace_prefix(route, *route.replacement, facts.path));
    if (route.match == Route::Match::segments) return true;
  } else {
    return true;
  }
  const std::string_view path = request.path();
  return http::is_plain_path(path) || std::ranges::all_of(http::readings_of(path), [](const http::Reading& reading) {
           return reading.shallowest == http::Reading::kNeverClimbs;
         });
}

}  // namespace

RouteTable::Match RouteTable::route(http::Head& request, policy::Facts& facts) const {
  const std::string_view host = net::split_host_port(request.authority).value_or(net::HostPort{}).host;
  Candidates candidates{flag_hosts.find(host), hosts.find(host)};
  std::vector<http::Reading> readings;
  std::string_view decoded = request.path();
  if (!http::is_plain_path(decoded)) {
    set_path(request, http::resolve_dot_segments(decoded));
    if (net::contains(request.path(), "%00")) return {nullptr, {"the path has an escaped NUL"}};
    readings = http::readings_of(request.path());
    decoded = readings[0].path;
  }
  facts.target = request.target;
  facts.path = request.path();

  const Found found = candidates.find(decoded);
  if (found.too_costly) return {nullptr, {"the path takes a route's pattern too long to match"}};
  for (const http::Reading& reading : readings) {
    const Found other = reading.path == decoded ? found : candidates.find(reading.path);
    if (other.too_costly || other.route != found.route || (found.route && !stays_inside(**found.route, reading))) {
      return {nullptr, kAmbiguous};
    }
  }
  if (!found.route) return {};
  const Route& route = **found.route;
  if (route.match == Route::Match::regex) capture_groups(route, decoded, facts);
  if (request.target != "*" && !rewrite(route, facts, request)) return {nullptr, kAmbiguous};
  return {*found.route};
}

}  // namespace fairlead::proxy
