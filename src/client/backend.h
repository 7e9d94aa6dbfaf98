#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "http/head.h"
#include "net/address.h"
#include "net/loop.h"
#include "net/tls_context.h"

namespace fairlead::client {

// What a connection is to speak. `negotiated` is ALPN's choice over TLS, and HTTP/1.1 without. `raw` sends no
// request, and answers with a 101 of its own.
enum class Protocol : uint8_t { http1, http2, negotiated, raw };

// The kind of connection that a request needs. Each kind has its own pool.
struct Lane {
  Protocol protocol;
  bool exclusive = false;
  auto operator<=>(const Lane&) const = default;
};

struct ForwardProxy;

// How hard to try. A request that may have run is never sent again unless it is idempotent.
struct Persistence {
  net::Duration connect_timeout{};  // zero for the client's own
  net::Duration retry_within{};     // of the request's start; zero for no limit
  unsigned most_tries = 0;          // zero for the default
  std::vector<int> retried_statuses{};
};

// Where requests may be sent. Workers share it, and it does not change once it is in use.
struct Backend {
  Lane lane_for(const http::Head& request, bool bodiless) const {
    // An upgrade uses its connection up, and must not race with the closing of an idle one: it cannot be retried.
    if (!request.upgrade.empty()) return {Protocol::http1, true};
    if (request.grpc) return {Protocol::http2};
    if (hint == Protocol::http1 || (hint == Protocol::negotiated && !tls)) return {Protocol::http1};
    // Many HTTP/2 servers return connection credit only as a handler reads, so an upload that is not being read
    // would stop everybody else's. gRPC's servers return it on receipt.
    constexpr uint64_t kSmallBody = 32 * 1024;
    return {hint, !bodiless && request.content_length.value_or(UINT64_MAX) > kSmallBody};
  }

  bool has_endpoints() const { return !addresses.empty() || !dns_name.empty(); }

  std::string authority;  // for an HTTP/1.0 request that names no host
  // Either fixed addresses, or a name and a port. With `via`, they are the forward proxy's.
  std::vector<net::Address> addresses;
  std::string dns_name;
  uint16_t port = 0;
  Protocol hint = Protocol::negotiated;
  bool untrusted = false;  // a tenant chose it, so no address that is_host_local() is dialled
  bool prefers_fastest = false;  // the quicker of two endpoints, in place of round robin
  std::shared_ptr<const net::TlsClient> tls;
  std::shared_ptr<const ForwardProxy> via;
  std::shared_ptr<const Persistence> persistence;  // null for the defaults
  mutable std::atomic<size_t> next_address = 0;
};

}  // namespace fairlead::client
