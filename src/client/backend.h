#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "http/head.h"
#include "net/address.h"
#include "net/tls_context.h"

namespace fairlead::client {

// What a connection is to speak. `negotiated` is ALPN's choice over TLS, and HTTP/1.1 without.
enum class Protocol : uint8_t { http1, http2, negotiated };

// Where requests may be sent. Workers share it, and it does not change once it is in use.
struct Backend {
  // gRPC needs HTTP/2 and an upgrade HTTP/1.1, whatever the hint.
  Protocol protocol_for(const http::Head& request) const {
    if (!request.upgrade.empty()) return Protocol::http1;
    if (request.grpc) return Protocol::http2;
    return hint == Protocol::negotiated && !tls ? Protocol::http1 : hint;
  }

  // Either fixed addresses, or a name and a port.
  std::vector<net::Address> addresses;
  std::string dns_name;
  uint16_t port = 0;
  std::shared_ptr<const net::TlsClient> tls;
  Protocol hint = Protocol::negotiated;
  mutable std::atomic<size_t> next_address = 0;
};

}  // namespace fairlead::client
