#include "proxy/route_table.h"

#include <algorithm>

#include "http/path.h"
#include "proxy/rewrite.h"

namespace fairlead::proxy {
namespace {

using Found = VirtualHost::Found;

constexpr http::Fault kAmbiguous{"the path is ambiguous: a backend could read it as leading outside its route"};

constexpr http::Fault kMisdirected{"this connection was made for another host; connect again with this one in SNI",
                                   421};

const Port* port_of(const RouteTable& table, uint16_t opened_port, bool tls) {
  const auto found = table.ports.find(opened_port != 0 ? opened_port : tls ? Port::kTls : Port::kPlain);
  return found == table.ports.end() ? nullptr : found->second.get();
}

// Of the entry of `hosts` that was found for `host`, as Port counts it.
size_t closeness_in(const RouteTable& table, const std::shared_ptr<const VirtualHost>* found, std::string_view host) {
  if (host.ends_with('.')) host.remove_suffix(1);
  if (found == table.hosts.find_pattern({})) return 0;
  return found == table.hosts.find_pattern(net::to_lower(host)) ? Port::kExact : host.size() - host.find('.') + 1;
}

const RoutePointer& contested_route() {
  static const RoutePointer route = [] {
    auto policy = std::make_shared<policy::Policy>();
    policy->closed = "an Ingress protects this path, and an older route of a Gateway has it too";
    return std::make_shared<Route>(Route{.name = "(contested)", .path = {}, .policy = std::move(policy)});
  }();
  return route;
}

std::string_view start_of(const Route& route) {
  return route.match == Route::Match::regex ? policy::literal_start_of(route.path) : route.path;
}

// As between namespaces: protecting `/`, or a pattern with no more plain text, would take a host over.
bool protects_below_root(const Route& route) {
  return route.policy && route.policy->restricts_access() && start_of(route).size() > 1;
}

bool is_wildcard(size_t closeness) { return closeness != 0 && closeness != Port::kExact; }

// Asks about the route that was found. If a pattern gave up, any from there on may be the one that matches.
bool any_candidate(const VirtualHost& host, const Found& found, std::string_view path, auto is_so) {
  if (found.route) return is_so(**found.route);
  return std::any_of(found.too_costly, std::to_address(host.routes().end()), [&](const RoutePointer& route) {
    return (&route == found.too_costly || net::starts_with_nocase(path, start_of(*route))) && is_so(*route);
  });
}

// Whether a Gateway's site, and not the Ingresses, answers a handshake on a port that they share.
bool takes_handshake(const RouteTable& table, std::string_view server_name, const Site& site, size_t closeness,
                     const net::TlsOffer* offer) {
  if (!site.relays && !offer) return false;
  const auto* rival = table.hosts.find(server_name);
  if (!rival) return true;
  const auto* secure = table.secure_hosts.find(server_name);
  const size_t to_beat = closeness_in(table, rival, server_name);
  const bool is_needed = site.relays || (secure && ((*secure)->offer.client_authorities || (*secure)->passthrough));
  if (is_wildcard(to_beat) && is_needed) {
    const auto oldest =
        std::ranges::min_element(site.routes(), {}, [](const RoutePointer& route) { return route->created; });
    const auto keeps_it = [&](const RoutePointer& route) {
      return site.routes().empty() ? route->is_protected && route->created < site.created
                                   : keeps_name_from(*route, **oldest);
    };
    if (std::ranges::any_of((*rival)->routes(), keeps_it)) return false;
  }
  const bool wins = closeness > to_beat || (closeness == to_beat && site.created < (*rival)->oldest());
  if (site.relays) return wins;
  const auto covers = [name = net::to_lower(server_name)](const std::shared_ptr<const net::Certificate>& certificate) {
    return certificate && certificate->covers(name);
  };
  if (!wins) return !table.default_certificate && !secure && covers(offer->certificate);
  if (!secure || (*secure)->passthrough || covers(offer->certificate)) return true;
  return !covers((*secure)->offer.certificate ? (*secure)->offer.certificate : table.default_certificate);
}

// The routes that can apply to one request. The operator's flags come before any tenant's objects, except for a
// bare `--to URL`, which takes what is left.
struct Candidates {
  Found find(std::string_view path) {
    const Found flagged = from_flags ? (*from_flags)->find(path) : Found{};
    from_port = false;
    if (flagged.route && (*flagged.route)->name != "/") return flagged;
    Found found = from_hosts ? (*from_hosts)->find(path, &allowance) : Found{};
    if (port) found = with_port(path, found);
    return found.route || found.too_costly ? found : flagged;
  }

  // If both match, the closer name wins, and then the older object.
  Found with_port(std::string_view path, const Found& rival) {
    // `--default-backend-service` is the youngest of all, and takes only what is left.
    const bool has_rival = rival.too_costly || (rival.route && (*rival.route)->created != UINT32_MAX);
    const size_t to_beat = has_rival ? closeness_in(table, from_hosts, host) : 0;
    Found found;
    const Site* last = nullptr;
    bool tied = false;
    port->walk(host, [&](const Site& site, size_t closeness) {
      if (closeness < to_beat || site.relays) return true;
      found = site.find(path, &port_allowance, &request);
      last = &site;
      tied = has_rival && closeness == to_beat;
      return found.route || found.too_costly;
    });
    if (!found.route && !found.too_costly) return rival;
    const auto any_rival = [&](auto is_so) { return any_candidate(**from_hosts, rival, path, is_so); };
    // Of those that it may be, the oldest stands for all.
    const Route* own = nullptr;
    any_candidate(*last, found, path, [&](const Route& route) {
      if (!own || route.created < own->created) own = &route;
      return false;
    });
    if (tied) {
      if (any_rival([&](const Route& route) { return route.created <= own->created; })) return rival;
      if (any_rival(protects_below_root)) return {&contested_route()};
    } else if (is_wildcard(to_beat) && any_rival([&](const Route& route) { return keeps_name_from(route, *own); })) {
      return rival;
    }
    from_port = true;
    return found;
  }

  const RouteTable& table;
  const http::Head& request;
  std::string_view host;
  const std::shared_ptr<const VirtualHost>* from_flags;
  const std::shared_ptr<const VirtualHost>* from_hosts;
  const Port* port;
  policy::Regex::Allowance allowance{};
  policy::Regex::Allowance port_allowance{};  // so that neither side uses up the other's
  bool from_port = false;                     // of the last that was found
};

// A client that names no listener in SNI, as a load balancer may, can ask for any host.
bool is_misdirected(const Port& port, std::string_view host, const server::Caller& caller) {
  if (!caller.tls || net::equals_nocase(caller.tls->server_name(), host)) return false;
  const Site* dialled = caller.tls->server_name().empty() ? nullptr : port.listener_for(caller.tls->server_name());
  const Site* wanted = port.listener_for(host);
  return dialled && wanted && dialled != wanted;
}

// How many segments the route's own path pins down.
int depth_of(const Route& route) { return static_cast<int>(std::ranges::count(route.path, '/')); }

bool stays_inside(const Route& route, const http::Reading& reading) {
  if (reading.shallowest == http::Reading::kNeverClimbs) return true;
  const bool rewritten = route.policy && route.policy->rewrite;
  return route.match != Route::Match::regex && !rewritten && reading.shallowest >= depth_of(route);
}

}  // namespace

std::string_view Route::tenant() const {
  const std::string_view start = std::string_view(name).substr(0, name.find('/'));
  return start.substr(start.rfind(' ') + 1);
}

bool keeps_name_from(const Route& of_wildcard, const Route& closer) {
  return of_wildcard.is_protected && of_wildcard.created < closer.created && of_wildcard.tenant() != closer.tenant();
}

const Site* Port::listener_for(std::string_view host) const {
  const Site* last = nullptr;
  walk(host, [&](const Site& site, size_t) {
    last = &site;
    return false;
  });
  return last;
}

RouteTable::Greeting RouteTable::greet(std::string_view server_name, uint16_t opened_port) const {
  const Site* site = nullptr;
  size_t closeness = 0;
  const Port* port = port_of(*this, opened_port, true);
  if (port) {
    port->walk(server_name, [&](const Site& each, size_t its_closeness) {
      if (each.relays && each.routes().empty()) return false;
      site = &each;
      closeness = its_closeness;
      return true;
    });
  }
  const net::TlsOffer* offer = site ? port->listener_for(server_name)->offer.get() : nullptr;
  if (opened_port == 0) {
    // A host that the operator's flags name is not a tenant's to answer for.
    if (flag_hosts.find(server_name) != flag_hosts.find({})) return {};
    if (site && !takes_handshake(*this, server_name, *site, closeness, offer)) site = nullptr;
    if (const auto* host = site ? nullptr : secure_hosts.find(server_name))
      return {&(*host)->offer, (*host)->passthrough};
  }
  if (!site) return {.refused = opened_port != 0 && !server_name.empty()};
  return {offer, site->relays ? site->routes().front() : nullptr};
}

std::map<uint16_t, server::Caller::Transport> RouteTable::ports_to_open() const {
  std::map<uint16_t, server::Caller::Transport> wanted;
  for (const auto& [number, service] : tcp_services) wanted[number] = server::Caller::Transport::tcp;
  for (const auto& [number, port] : ports) {
    if (number != Port::kPlain && number != Port::kTls) wanted[number] = port->transport;
  }
  return wanted;
}

RouteTable::Match RouteTable::route(http::Head& request, policy::Facts& facts, const server::Caller& caller) const {
  const std::string_view host = net::split_host_port(request.authority).value_or(net::HostPort{}).host;
  const bool shared = caller.opened_port == 0;
  const Port* port = port_of(*this, caller.opened_port, caller.transport == server::Caller::Transport::tls);
  // A connection can outlive its port, which may then be opened for another protocol.
  if (port && !shared && port->transport != caller.transport) port = nullptr;
  Candidates candidates{
      *this, request, host, shared ? flag_hosts.find(host) : nullptr, shared ? hosts.find(host) : nullptr, port};
  std::vector<http::Reading> readings;
  std::string_view decoded = request.path();
  if (!http::is_plain_path(decoded)) {
    set_path(request, http::resolve_dot_segments(decoded));
    if (request.path().contains("%00")) return {nullptr, {"the path has an escaped NUL"}};
    readings = http::readings_of(request.path());
    decoded = readings[0].path;
  }
  facts.target = request.target;
  facts.path = request.path();

  const Found found = candidates.find(decoded);
  if (found.too_costly) return {nullptr, {"the path takes a route's pattern too long to match"}};
  if (port && (candidates.from_port || !found.route) && is_misdirected(*port, host, caller))
    return {nullptr, kMisdirected};
  for (const http::Reading& reading : readings) {
    const Found other = reading.path == decoded ? found : candidates.find(reading.path);
    if (other.too_costly || other.route != found.route || (found.route && !stays_inside(**found.route, reading))) {
      return {nullptr, kAmbiguous};
    }
  }
  if (!found.route) return {};
  const RoutePointer& chosen = (*found.route)->is_rule ? pick_share(*found.route) : *found.route;
  const Route& route = *chosen;
  if (route.match == Route::Match::regex) capture_groups(route, decoded, facts);
  if (request.target != "*" && !rewrite(route, facts, request)) return {nullptr, kAmbiguous};
  return {chosen};
}

}  // namespace fairlead::proxy
