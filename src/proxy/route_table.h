#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/backend.h"
#include "http/head.h"
#include "net/host_map.h"
#include "net/tls_context.h"
#include "policy/policy.h"
#include "server/service.h"

namespace fairlead::proxy {

struct Route {
  enum class Match : uint8_t {
    segments,  // a prefix of whole segments; `path` has no final slash, so the empty one matches everything
    exact,
    text,   // a prefix of characters
    regex,  // `path` is the pattern, and `regex` its compiled form
  };

  // The namespace of its object.
  std::string_view tenant() const;

  std::string name;  // for logs: `[KIND ]NAMESPACE/NAME` and more
  std::string path;  // decoded
  Match match = Match::segments;
  // Adds X-Scheme, X-Forwarded-Scheme and X-Original-Forwarded-For, and removes Proxy, as ingress-nginx does.
  bool ingress_fields = false;
  bool is_rule = false;       // it is a Rule
  bool is_protected = false;  // by rules of its own Ingress, not by global ones
  uint32_t created = 0;       // its object's age, in seconds since 1970, for when `hosts` and `ports` both match
  std::shared_ptr<const policy::Regex> regex{};
  // Takes the place of what `path` matched, which goes in X-Forwarded-Prefix. Not for a regex.
  std::shared_ptr<const std::string> replacement{};
  std::shared_ptr<const client::Backend> backend{};  // null, or without endpoints: 503
  std::shared_ptr<const policy::Policy> policy{};    // may be null
};

using RoutePointer = std::shared_ptr<const Route>;

// A route that asks for more than a path, or has more than one backend. Most are not, and stay small.
struct Rule : Route {
  struct Condition {
    std::string name;
    std::string value;
    std::shared_ptr<const policy::Regex> pattern{};  // in place of `value`
  };
  struct Share {
    uint32_t weight;  // not zero
    RoutePointer route;
  };

  Rule() { is_rule = true; }
  static const Rule* of(const Route& route) { return route.is_rule ? static_cast<const Rule*>(&route) : nullptr; }

  std::string method;
  std::vector<Condition> fields;
  std::vector<Condition> parameters;
  std::optional<std::string> whole_path;  // takes the place of the request's
  std::vector<Share> shares;              // if there are any, one of them serves in this route's place
};

// The route itself, or one of its shares at random.
const RoutePointer& pick_share(const RoutePointer& route);

// As between Ingresses, a protected wildcard keeps its names from the routes of later namespaces.
bool keeps_name_from(const Route& of_wildcard, const Route& closer);

// The routes of one host. The first that matches wins, so their source puts them in its own order of precedence.
class VirtualHost {
 public:
  explicit VirtualHost(std::vector<RoutePointer> routes);
  ~VirtualHost();

  struct Found {
    const RoutePointer* route = nullptr;
    const RoutePointer* too_costly = nullptr;  // its pattern gave up, so the route is unknown
  };
  // Without a request, no Rule matches.
  Found find(std::string_view decoded_path, policy::Regex::Allowance* shared = nullptr,
             const http::Head* request = nullptr) const;
  const std::vector<RoutePointer>& routes() const { return routes_; }
  uint32_t oldest() const;  // the least `created`

 private:
  struct Index;
  std::vector<RoutePointer> routes_;
  std::unique_ptr<Index> index_;
};

// What a name in SNI gets.
struct SecureHost {
  net::TlsOffer offer;
  RoutePointer passthrough{};  // if set, TLS is not ended here, and the bytes go to its backend
};

struct TcpService {
  RoutePointer route;  // its name and backend
  bool expects_proxy_header = false;
  bool sends_proxy_header = false;
};

// What one port has for one name.
struct Site : VirtualHost {
  using VirtualHost::VirtualHost;

  std::shared_ptr<const net::TlsOffer> offer;  // only a listener has one
  uint32_t created = 0;                        // of its oldest claim
  bool is_listener = false;                    // no wider site has a say in the names under it
  bool relays = false;                         // its one route takes whole connections
};

// Sites by name, where `*.` stands for any number of labels. Every site is a listener, or lies under one.
struct Port {
  static constexpr uint16_t kPlain = 80;
  static constexpr uint16_t kTls = 443;
  // How closely a pattern names a host: this, the length of a wildcard, or zero for any host.
  static constexpr size_t kExact = SIZE_MAX;

  // Calls `visit(site, closeness)` from the closest site to the listener, until it returns true.
  template <typename Visit>
  void walk(std::string_view host, Visit visit) const {
    constexpr size_t kLongestName = 253;
    if (host.ends_with('.')) host.remove_suffix(1);
    std::string name = net::to_lower(host);
    const auto ends_at = [&](size_t closeness) {
      const auto* site = sites.find_pattern(name);
      return site && (visit(**site, closeness) || (*site)->is_listener);
    };
    if (!name.empty() && ends_at(kExact)) return;
    size_t dot = name.find('.', name.size() > kLongestName ? name.size() - kLongestName : 1);
    for (; dot != std::string::npos; dot = name.find('.', 2)) {
      if (ends_at(name.replace(0, dot, "*").size())) return;
    }
    name.clear();
    ends_at(0);
  }
  // Null if there is none.
  const Site* listener_for(std::string_view host) const;

  server::Caller::Transport transport = server::Caller::Transport::plain;  // or `tls`, or `tcp`
  net::HostMap<std::shared_ptr<const Site>> sites;
};

// Immutable once workers have it. A new table is a copy with some entries replaced, so it shares the hosts that did
// not change. A stream holds only its route, so replacing the table touches no stream.
struct RouteTable {
  struct Match {
    RoutePointer route;  // null if there is none, or a fault
    http::Fault fault{};
  };

  // Finds the route under every reading of the request's path, and sets the target that its backend is to see.
  // `facts` is about the same request; its path and groups are filled in.
  Match route(http::Head& request, policy::Facts& facts, const server::Caller& caller = {}) const;

  // What a connection gets before any request. `opened_port` is as in server::Caller.
  struct Greeting {
    const net::TlsOffer* offer = nullptr;
    RoutePointer relay{};  // if set, the bytes go to its backend
    bool refused = false;
  };
  Greeting greet(std::string_view server_name, uint16_t opened_port) const;
  // Those beside the ports from flags.
  std::map<uint16_t, server::Caller::Transport> ports_to_open() const;

  net::HostMap<std::shared_ptr<const VirtualHost>> hosts;
  // Routes from flags. They come before `hosts`, except for a bare `--to URL`.
  net::HostMap<std::shared_ptr<const VirtualHost>> flag_hosts;
  // An offer with no certificate, like a name that is not here, gets `default_certificate` or else the flags'.
  net::HostMap<std::shared_ptr<const SecureHost>> secure_hosts;
  // The Gateway API's. Port::kPlain and Port::kTls stand for the ports from flags, which they share with the above.
  std::map<uint16_t, std::shared_ptr<const Port>> ports;
  bool has_passthrough = false;
  std::shared_ptr<const net::Certificate> default_certificate;
  net::TlsParameters tls;
  std::map<uint16_t, TcpService> tcp_services;  // by listening port
  // On routes with `ingress_fields`, X-Forwarded-For is the client alone unless this is set.
  bool full_forwarded_for = false;
  // Beside those from flags.
  std::vector<net::Cidr> trusted_proxies;
  std::vector<net::Cidr> proxy_protocol_peers;
  server::Belief belief;  // in all trusted proxies
};

}  // namespace fairlead::proxy
