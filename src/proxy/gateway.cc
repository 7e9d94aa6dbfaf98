#include "proxy/gateway.h"

#include "proxy/exchange.h"
#include "proxy/tcp_relay.h"

namespace fairlead::proxy {

void Gateway::use(std::shared_ptr<const RouteTable> table) {
  routes_ = std::move(table);
  settings_ = from_flags_;
  settings_.belief = routes_->belief;
  std::ranges::copy(routes_->trusted_proxies, std::back_inserter(settings_.trusted_proxies));
  std::ranges::copy(routes_->proxy_protocol_peers, std::back_inserter(settings_.proxy_protocol_peers));
}

const Gateway::Offers& Gateway::offers_on(uint16_t port) {
  if (port == 0) return *this;
  return port_offers_.try_emplace(port, *this, port).first->second;
}

Gateway::Choice Gateway::choose_on(uint16_t opened_port, std::string_view server_name) const {
  return {routes_->greet(server_name, opened_port).offer, routes_->default_certificate.get(), &routes_->tls};
}

bool Gateway::pass_through(std::string_view server_name, std::unique_ptr<net::Socket>& socket,
                           const server::Caller& caller) {
  const RouteTable::Greeting greeting = routes_->greet(server_name, caller.opened_port);
  if (greeting.relay) {
    relay_tcp(*this, std::move(socket), caller, {pick_share(greeting.relay)}, server_name);
  } else if (greeting.refused) {
    on_connection_failed(caller, {stream::Reason::no_route, "nothing on this port has the name in SNI"});
    net::close_socket(std::move(socket), net::Farewell::abort);
  }
  return greeting.relay || greeting.refused;
}

std::optional<bool> Gateway::expects_proxy_header_on(uint16_t port) const {
  const auto service = routes_->tcp_services.find(port);
  return service == routes_->tcp_services.end() ? std::nullopt : std::optional(service->second.expects_proxy_header);
}

void Gateway::take_tcp(uint16_t port, std::unique_ptr<net::Socket> socket, const server::Caller& caller) {
  const auto service = routes_->tcp_services.find(port);
  if (service != routes_->tcp_services.end()) return relay_tcp(*this, std::move(socket), caller, service->second, {});
  if (!pass_through({}, socket, caller)) Service::take_tcp(port, std::move(socket), caller);
}

stream::Stream& Gateway::open(const server::Caller& caller) { return net::spawn<Exchange>(*this, caller).front(); }

void Gateway::on_connection_failed(const server::Caller& caller, const stream::Ending& ending) {
  Record record;
  record.client = caller.address;
  record.tls = caller.transport == server::Caller::Transport::tls;
  log.write(record, ending, stream::Party::client);
}

}  // namespace fairlead::proxy
