#include "client/backend.h"

#include "net/ascii.h"

namespace fairlead::client {
namespace {
constexpr uint64_t kFnvStart = 0xcbf29ce484222325;
constexpr uint64_t kFnvPrime = 0x100000001b3;
}  // namespace

Lane Backend::lane_for(const http::Head& request, bool bodiless) const {
  // An upgrade uses its connection up, and must not race with the closing of an idle one: it cannot be retried.
  if (!request.upgrade.empty()) return {Protocol::http1, true};
  if (request.grpc) return {Protocol::http2};
  if (request.method == "CONNECT") return {Protocol::raw, true};
  if (hint == Protocol::http1 || (hint == Protocol::negotiated && !tls)) return {Protocol::http1};
  // Many HTTP/2 servers return connection credit only as a handler reads, so an upload that is not being read
  // would stop everybody else's. gRPC's servers return it on receipt.
  constexpr uint64_t kSmallBody = 32 * 1024;
  return {hint, !bodiless && request.content_length.value_or(UINT64_MAX) > kSmallBody};
}

bool Backend::aim_at(std::string_view host_and_port, const std::shared_ptr<const net::TlsTrust>& trust) {
  const auto parts = net::split_host_port(host_and_port);
  if (!parts || parts->port == 0) return false;
  authority = host_and_port;
  port = parts->port.value_or(trust ? 443 : 80);
  std::string_view host = parts->host;
  if (const auto address = net::Address::parse_ip(host, port)) {
    addresses = {*address};
  } else if (net::is_host_name(host)) {
    dns_name = host;
  } else {
    return false;
  }
  if (host.ends_with('.')) host.remove_suffix(1);
  if (trust) tls = std::make_shared<net::TlsClient>(net::TlsClient{trust, std::string(host)});
  return true;
}

// FNV-1a, and then SplitMix64's finish to spread it.
uint64_t stable_hash(std::string_view bytes, uint64_t seed) {
  uint64_t hash = kFnvStart ^ seed;
  for (const char c : bytes) hash = (hash ^ static_cast<uint8_t>(c)) * kFnvPrime;
  hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9;
  hash = (hash ^ hash >> 27) * 0x94d049bb133111eb;
  return hash ^ hash >> 31;
}

uint64_t endpoint_id(const net::Address& address, uint64_t seed) {
  const std::string_view ip(reinterpret_cast<const char*>(address.ip.data()), address.ip.size());
  seed += address.port;
  if (!address.is_v4()) return stable_hash(ip, seed);
  // The same number, sooner: the ten zeros that it starts with only multiply.
  constexpr uint64_t kFifthPower = kFnvPrime * kFnvPrime * kFnvPrime * kFnvPrime * kFnvPrime;
  return stable_hash(ip.substr(10), kFnvStart ^ (kFnvStart ^ seed) * kFifthPower * kFifthPower);
}

}  // namespace fairlead::client
