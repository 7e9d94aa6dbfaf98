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
  // The method CONNECT, which no client can send through us, asks for Protocol::raw.
  Lane lane_for(const http::Head& request, bool bodiless) const;
  // Points it at `host[:port]`, over verified TLS if there is a `trust`. False if that is malformed.
  bool aim_at(std::string_view host_and_port, const std::shared_ptr<const net::TlsTrust>& trust);
  bool has_endpoints() const { return !addresses.empty() || !dns_name.empty(); }

  std::string authority;  // for an HTTP/1.0 request that names no host
  // Either fixed addresses, or a name and a port. With `via`, they are the forward proxy's.
  std::vector<net::Address> addresses;
  std::string dns_name;
  uint16_t port = 0;
  Protocol hint = Protocol::negotiated;
  bool untrusted : 1 = false;        // a tenant chose it, so no address that is_host_local() is dialled
  bool prefers_fastest : 1 = false;  // the quicker of two endpoints, in place of round robin
  mutable std::atomic<uint32_t> next_address = 0;
  std::shared_ptr<const net::TlsClient> tls;
  std::shared_ptr<const ForwardProxy> via;
  std::shared_ptr<const Persistence> persistence;  // null for the defaults
};

// These are the same in every process and release, so that replicas agree on them.
uint64_t stable_hash(std::string_view bytes, uint64_t seed = 0);
uint64_t endpoint_id(const net::Address& address, uint64_t seed = 0);

// Which endpoint to try first: the one with this id, else the one that this hash picks.
struct Preference {
  std::optional<uint64_t> endpoint;
  std::optional<uint64_t> hash;
};

}  // namespace fairlead::client
