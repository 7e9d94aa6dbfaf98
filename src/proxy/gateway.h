#pragma once

#include <memory>

#include "client/client.h"
#include "proxy/access_log.h"
#include "proxy/route_table.h"
#include "server/service.h"

namespace fairlead::proxy {

// One worker's proxy: what its exchanges share.
struct Gateway final : server::Service {
  Gateway(const server::Settings& server_settings, std::shared_ptr<const RouteTable> table,
          net::Duration connect_timeout, net::LogWriter* log_writer)
      : settings(server_settings), routes(std::move(table)), client(connect_timeout), log(log_writer) {}

  stream::Stream& open(const server::Caller& caller) override;
  void on_connection_failed(const server::Caller& caller, const stream::Ending& ending) override;

  const server::Settings& settings;
  std::shared_ptr<const RouteTable> routes;
  client::Client client;
  AccessLog log;
};

}  // namespace fairlead::proxy
