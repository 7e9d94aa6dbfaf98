#include "proxy/tcp_relay.h"

#include <map>

#include "net/closing.h"
#include "net/proxy_protocol.h"
#include "proxy/tunnel.h"
#include "stream/endpoint.h"

namespace fairlead::proxy {
namespace {

using stream::Reason;

// No client sends a ClientHello twice, so one that keeps coming is going round a loop of routes.
bool is_circling(std::string_view hello) {
  constexpr int kMostSightings = 32;
  thread_local std::map<size_t, int> sightings;
  thread_local net::Time forget_at;
  if (const net::Time now = net::Loop::current().now(); now > forget_at) {
    sightings.clear();
    forget_at = now + std::chrono::seconds(5);
  }
  return ++sightings[std::hash<std::string_view>()(hello)] > kMostSightings;
}

// Waits for the backend's connection, and then gives both sockets to a tunnel.
class TcpRelay final : public stream::Endpoint, net::Socket::Handler {
 public:
  TcpRelay(AccessLog& log, std::unique_ptr<net::Socket> client, Record record, std::string preamble)
      : log_(log), client_(std::move(client)), record_(std::move(record)), preamble_(std::move(preamble)) {
    client_->set_handler(*this);
  }

  void start(client::Client& client) {
    const policy::Policy* policy = record_.route->policy.get();
    if (policy && !policy->closed.empty()) return on_closed({Reason::route_closed, policy->closed});
    if (policy && (net::any_contains(policy->denied, record_.client) ||
                   (policy->allowed && !net::any_contains(*policy->allowed, record_.client)))) {
      return on_closed({Reason::forbidden, "the address is not allowed"});
    }
    if (!record_.route->backend) return on_closed({Reason::no_endpoints});
    if (record_.kind == Kind::passthrough ? is_circling(client_->held()) : leads_back())
      return on_closed({Reason::loop});
    link(*this, client.open(*record_.route->backend, record_.destination));
    http::Head request;
    request.method = "CONNECT";
    peer().write_head(request, true);
  }

 private:
  // As when its Service selects the gateway's own pods. Plain TCP has nothing in which to count hops.
  bool leads_back() const { return std::ranges::contains(record_.route->backend->addresses, client_->local_address()); }

  void on_readable() override {}
  void on_writable() override {}

  void write_head(http::Head&, bool) override {
    std::unique_ptr<net::Socket> backend = std::move(*peer().tunnel_socket());
    backend->write({preamble_});
    record_.destination.version.reset();
    start_tunnel(std::move(client_), std::move(backend), std::move(record_), log_);
    finish();
  }

  void on_closed(const stream::Ending& ending) override {
    log_.write(record_, ending, stream::Party::backend);
    net::close_socket(std::move(client_), net::Farewell::abort);
    retire();
  }

  AccessLog& log_;
  std::unique_ptr<net::Socket> client_;
  Record record_;
  std::string preamble_;
};

}  // namespace

void relay_tcp(Gateway& gateway, std::unique_ptr<net::Socket> client, const server::Caller& caller,
               const TcpService& service, std::string_view server_name) {
  Record record;
  http::Head named;
  named.authority = server_name;
  record.describe(named, {});
  record.kind = caller.transport == server::Caller::Transport::tcp ? Kind::tcp : Kind::passthrough;
  record.client = caller.address;
  record.route = service.route;
  std::string preamble =
      service.sends_proxy_header ? net::ProxyHeader::text(caller.address, client->local_address()) : "";
  net::spawn<TcpRelay>(gateway.log, std::move(client), std::move(record), std::move(preamble)).start(gateway.client);
}

}  // namespace fairlead::proxy
