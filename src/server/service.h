#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "net/address.h"
#include "net/closing.h"
#include "net/tls_context.h"
#include "stream/stream.h"

namespace fairlead::server {

// For a connection with no request, on which one may already be on its way.
inline constexpr auto kPatienceInDrain = std::chrono::milliseconds(500);

// Who is at the other end of a client connection.
struct Caller {
  enum class Transport : uint8_t {
    plain,
    tls,
    // Plaintext on a TLS port, with or without a plain listener on the same address.
    stray_beside_plain_port,
    stray,
    tcp,  // a port that is not for HTTP
  };

  // The last judgement of its certificate, which most of its requests would repeat.
  struct Judged {
    std::shared_ptr<const net::ClientAuthorities> authorities;
    int depth;
    net::Time valid_until;
    net::ClientAuthorities::Verdict verdict;
  };

  net::Address address;  // as the PROXY header gave it, if there was one
  std::string ip{};
  uint16_t dialled_port = 0;
  uint16_t opened_port = 0;  // if it came to one of Server::open_ports()
  Transport transport = Transport::plain;
  const net::TlsSession* tls = nullptr;
  mutable std::shared_ptr<const Judged> last_verdict{};
  mutable std::shared_ptr<void> attachment{};  // the service's, for as long as the connection lasts
};

// What trusted proxies are believed about.
struct Belief {
  enum class Address : uint8_t { usual_fields, named_field, never };

  Address address = Address::usual_fields;
  std::string address_field{};
  bool other_fields = true;  // the scheme, the host, the port and the like
};

struct Settings {
  // Whether it may say whom it forwards for.
  bool trusts(const net::Address& address) const { return net::any_contains(trusted_proxies, address); }

  net::Duration head_timeout = std::chrono::seconds(15);
  // Longer than any common load balancer's, so that the one in front closes first and never races with us.
  net::Duration idle_timeout = std::chrono::seconds(620);
  net::Duration drain_timeout = std::chrono::seconds(25);
  std::vector<net::Cidr> trusted_proxies;
  Belief belief;
  std::vector<net::Cidr> proxy_protocol_peers;
};

// What answers a worker's connections.
class Service : public net::TlsServer::Offers {
 public:
  explicit Service(Settings settings = {}) : settings_(std::move(settings)) {}
  virtual ~Service() = default;

  const Settings& settings() const { return settings_; }

  // The end to link a new request with. `caller` lives until the head has been written.
  virtual stream::Stream& open(const Caller& caller) = 0;
  // A connection failed outside any request.
  virtual void on_connection_failed(const Caller& /*caller*/, const stream::Ending& /*ending*/) {}

  // If so, each TLS connection is offered to pass_through() first, which takes the socket if it returns true.
  virtual bool passes_tls_through() const { return false; }
  virtual bool pass_through(std::string_view /*server_name*/, std::unique_ptr<net::Socket>& /*socket*/, const Caller&) {
    return false;
  }
  // For the ports of Server::open_ports().
  virtual const Offers& offers_on(uint16_t /*port*/) { return *this; }
  // Unset if the port has no rule of its own, and so follows the settings.
  virtual std::optional<bool> expects_proxy_header_on(uint16_t /*port*/) const { return std::nullopt; }
  virtual void take_tcp(uint16_t /*port*/, std::unique_ptr<net::Socket> socket, const Caller&) {
    net::close_socket(std::move(socket), net::Farewell::abort);
  }

 protected:
  Settings settings_;
};

// What a client connection needs for its whole life.
struct Context {
  Service& service;
  Caller caller;
  // If not zero, the server was nearly full when this came, and a client may have only so many connections.
  unsigned fair_share = 0;
};

}  // namespace fairlead::server
