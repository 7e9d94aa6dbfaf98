#pragma once

#include <memory>

#include "client/client.h"
#include "policy/enforcer.h"
#include "proxy/access_log.h"
#include "proxy/route_table.h"
#include "server/service.h"

namespace fairlead::proxy {

// Endpoints of the gateway's own, for one worker. They end their streams themselves when a drain ends.
class BuiltIn {
 public:
  virtual ~BuiltIn() = default;
  // The end to link the request with, or null if it is not theirs. Asked before routing, and again if no route matches.
  virtual stream::Stream* claim(const http::Head& request, const net::Address& client, bool unrouted) = 0;
};

// One worker's proxy: what its exchanges share.
class Gateway final : public server::Service {
 public:
  Gateway(const server::Settings& from_flags, net::Duration connect_timeout, net::LogWriter* log_writer)
      : Service(from_flags), client(connect_timeout), log(log_writer), from_flags_(from_flags) {}

  void use(std::shared_ptr<const RouteTable> table);
  const RouteTable& routes() const { return *routes_; }

  client::Client client;
  policy::Resources policy_resources{client};
  AccessLog log;
  std::unique_ptr<BuiltIn> built_in;  // may be null

 private:
  stream::Stream& open(const server::Caller& caller) override;
  void on_connection_failed(const server::Caller& caller, const stream::Ending& ending) override;
  Choice choose_for(std::string_view server_name) const override { return choose_on(0, server_name); }
  const Offers& offers_on(uint16_t port) override;
  bool passes_tls_through() const override { return routes_->has_passthrough; }
  bool pass_through(std::string_view server_name, std::unique_ptr<net::Socket>& socket,
                    const server::Caller& caller) override;
  std::optional<bool> expects_proxy_header_on(uint16_t port) const override;
  void take_tcp(uint16_t port, std::unique_ptr<net::Socket> socket, const server::Caller& caller) override;

  struct PortOffers final : Offers {
    PortOffers(const Gateway& its_gateway, uint16_t its_port) : gateway(its_gateway), port(its_port) {}
    Choice choose_for(std::string_view server_name) const override { return gateway.choose_on(port, server_name); }
    const Gateway& gateway;
    uint16_t port;
  };
  Choice choose_on(uint16_t opened_port, std::string_view server_name) const;

  std::map<uint16_t, PortOffers> port_offers_;  // never erased, since a handshake can outlive its port
  const server::Settings& from_flags_;
  std::shared_ptr<const RouteTable> routes_ = std::make_shared<RouteTable>();
};

}  // namespace fairlead::proxy
