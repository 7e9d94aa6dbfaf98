#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "http/http1_reader.h"
#include "net/tls_context.h"

namespace fairlead::client {

// A proxy to tunnel through, and where to. It is the proxy that resolves `host`.
struct ForwardProxy {
  enum class Kind { http, socks5 };

  Kind kind = Kind::http;
  std::shared_ptr<const net::TlsClient> tls;  // to the proxy itself
  std::string username;
  std::string password;
  std::string host;
  uint16_t port = 0;
};

// Asks a proxy for a tunnel, by CONNECT or by SOCKS5 (RFC 1928, 1929). It does no I/O.
class ProxyHandshake {
 public:
  struct Step {
    std::string send{};
    bool done = false;
    std::string error{};
  };

  explicit ProxyHandshake(const ForwardProxy& proxy) : proxy_(proxy) {}

  std::string greeting() const;
  // Consumes one whole reply, or nothing. Once it is done, the rest of `input` is the tunnel's.
  Step read(std::string_view& input);

 private:
  enum class Awaited { method, login, connection };

  Step read_http(std::string_view& input);
  Step read_socks_connection(std::string_view& input);
  Step ask_socks_to_connect();

  const ForwardProxy& proxy_;
  http::HeadReader reader_;
  Awaited awaited_ = Awaited::method;
};

}  // namespace fairlead::client
