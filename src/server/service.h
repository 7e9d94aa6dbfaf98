#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "net/address.h"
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
  };

  net::Address address;  // as the PROXY header gave it, if there was one
  std::string ip{};
  uint16_t dialled_port = 0;
  Transport transport = Transport::plain;
  bool trusted = false;  // may say whom it forwards for
};

// What answers a worker's requests.
class Service {
 public:
  virtual ~Service() = default;

  // The end to link a new request with. `caller` lives until the head has been written.
  virtual stream::Stream& open(const Caller& caller) = 0;
  // A connection failed outside any request.
  virtual void on_connection_failed(const Caller& /*caller*/, const stream::Ending& /*ending*/) {}
};

struct Settings {
  bool trusts(const net::Address& address) const {
    return std::ranges::any_of(trusted_proxies, [&](const net::Cidr& range) { return range.contains(address); });
  }

  net::Duration head_timeout = std::chrono::seconds(15);
  // Longer than any common load balancer's, so that the one in front closes first and never races with us.
  net::Duration idle_timeout = std::chrono::seconds(620);
  net::Duration drain_timeout = std::chrono::seconds(25);
  std::vector<net::Cidr> trusted_proxies;
  bool proxy_protocol = false;
};

// What a client connection needs for its whole life.
struct Context {
  Service& service;
  const Settings& settings;
  Caller caller;
};

}  // namespace fairlead::server
