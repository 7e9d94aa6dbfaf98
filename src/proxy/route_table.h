#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/backend.h"
#include "http/head.h"
#include "net/host_map.h"

namespace fairlead::proxy {

struct Route {
  bool matches(std::string_view path) const {
    return path.starts_with(prefix) && (path.size() == prefix.size() || path[prefix.size()] == '/' || prefix.empty());
  }

  std::string name;                        // for logs
  std::string prefix;                      // whole segments, decoded, with no final slash: empty matches everything
  std::optional<std::string> replacement;  // of the prefix
  std::shared_ptr<const client::Backend> backend;
};

// The routes of one host. The first that matches wins, so their source puts them in its own order of precedence.
struct VirtualHost {
  std::vector<std::shared_ptr<const Route>> routes;
};

// Immutable once workers have it. A new table shares the hosts that did not change, and a stream holds only its
// route, so replacing the table touches no stream.
struct RouteTable {
  struct Match {
    std::shared_ptr<const Route> route;  // null if there is none, or a fault
    http::Fault fault{};
  };

  // Finds the route under every reading of the request's path, and sets the target that its backend is to see.
  Match route(http::Head& request) const;

  net::HostMap<std::shared_ptr<const VirtualHost>> hosts;
};

}  // namespace fairlead::proxy
