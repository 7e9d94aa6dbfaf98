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

// A host that the operator's flags name is not a tenant's to answer for.
const std::shared_ptr<const SecureHost>* Gateway::secure_host(std::string_view server_name) const {
  const bool flagged = routes_->flag_hosts.find(server_name) != routes_->flag_hosts.find({});
  return flagged ? nullptr : routes_->secure_hosts.find(server_name);
}

Gateway::Choice Gateway::choose_for(std::string_view server_name) const {
  const auto* host = secure_host(server_name);
  return {host ? &(*host)->offer : nullptr, routes_->default_certificate.get(), &routes_->tls};
}

bool Gateway::pass_through(std::string_view server_name, std::unique_ptr<net::Socket>& socket,
                           const server::Caller& caller) {
  const auto* host = secure_host(server_name);
  if (!host || !(*host)->passthrough) return false;
  relay_tcp(*this, std::move(socket), caller, {(*host)->passthrough}, server_name);
  return true;
}

bool Gateway::expects_proxy_header_on(uint16_t port) const {
  const auto service = routes_->tcp_services.find(port);
  return service != routes_->tcp_services.end() && service->second.expects_proxy_header;
}

void Gateway::take_tcp(uint16_t port, std::unique_ptr<net::Socket> socket, const server::Caller& caller) {
  const auto service = routes_->tcp_services.find(port);
  if (service == routes_->tcp_services.end()) return Service::take_tcp(port, std::move(socket), caller);
  relay_tcp(*this, std::move(socket), caller, service->second, {});
}

stream::Stream& Gateway::open(const server::Caller& caller) { return net::spawn<Exchange>(*this, caller).front(); }

void Gateway::on_connection_failed(const server::Caller& caller, const stream::Ending& ending) {
  Record record;
  record.client = caller.address;
  record.tls = caller.transport == server::Caller::Transport::tls;
  log.write(record, ending, stream::Party::client);
}

}  // namespace fairlead::proxy
