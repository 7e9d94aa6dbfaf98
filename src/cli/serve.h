#pragma once

#include "cli/admin_ports.h"
#include "cli/running.h"
#include "ingress/options.h"
#include "net/log_writer.h"
#include "proxy/route_table.h"
#include "tunnel/options.h"

namespace fairlead::cli {

struct ServeOptions {
  ListenOptions listen;
  ingress::Options objects;
  AdminOptions admin;
  tunnel::Options tunnels;
  std::vector<std::string> routes;
  std::vector<std::string> backend_authorities;
  std::vector<std::string> trusted_proxies;
  bool proxy_protocol = false;
  std::string access_log = "stdout";
  net::Duration shutdown_delay{};
  net::Duration connect_timeout = std::chrono::seconds(5);
};

// The parts of `serve` that the demo shares.
proxy::RouteTable flag_routes(const ServeOptions& options);
server::ServiceFactory gateways(const ServeOptions& options, net::LogWriter* log);
// `table` is the one in use, or null before the first.
admin::Subject subject_of(const Running& gateway, const std::shared_ptr<const proxy::RouteTable>& table);
void install(Running& gateway, const std::shared_ptr<const proxy::RouteTable>& table);

}  // namespace fairlead::cli
