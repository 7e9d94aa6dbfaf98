#pragma once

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
    regex,  // `path` is the pattern, and `regex` its Use::path form
  };

  std::string name;  // for logs
  std::string path;  // decoded
  Match match = Match::segments;
  // Adds X-Scheme, X-Forwarded-Scheme and X-Original-Forwarded-For, and removes Proxy, as ingress-nginx does.
  bool ingress_fields = false;
  std::shared_ptr<const policy::Regex> regex{};
  // Takes the place of what `path` matched, which goes in X-Forwarded-Prefix. Not for a regex.
  std::optional<std::string> replacement{};
  std::shared_ptr<const client::Backend> backend{};  // null, or without endpoints: 503
  std::shared_ptr<const policy::Policy> policy{};    // may be null
};

using RoutePointer = std::shared_ptr<const Route>;

// The routes of one host. The first that matches wins, so their source puts them in its own order of precedence.
class VirtualHost {
 public:
  explicit VirtualHost(std::vector<RoutePointer> routes);
  ~VirtualHost();

  struct Found {
    const RoutePointer* route = nullptr;
    bool too_costly = false;  // a pattern gave up, so the route is unknown
  };
  Found find(std::string_view decoded_path, policy::Regex::Allowance* shared = nullptr) const;
  const std::vector<RoutePointer>& routes() const { return routes_; }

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

// Immutable once workers have it. A new table is a copy with some entries replaced, so it shares the hosts that did
// not change. A stream holds only its route, so replacing the table touches no stream.
struct RouteTable {
  struct Match {
    RoutePointer route;  // null if there is none, or a fault
    http::Fault fault{};
  };

  // Finds the route under every reading of the request's path, and sets the target that its backend is to see.
  // `facts` is about the same request; its path and groups are filled in.
  Match route(http::Head& request, policy::Facts& facts) const;

  net::HostMap<std::shared_ptr<const VirtualHost>> hosts;
  // Routes from flags. They come before `hosts`, except for a bare `--to URL`.
  net::HostMap<std::shared_ptr<const VirtualHost>> flag_hosts;
  // An offer with no certificate, like a name that is not here, gets `default_certificate` or else the flags'.
  net::HostMap<std::shared_ptr<const SecureHost>> secure_hosts;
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
