#pragma once

#include <map>
#include <memory>
#include <optional>
#include <tuple>

#include "client/pool.h"
#include "net/random.h"
#include "net/resolver.h"

namespace fairlead::client {

// Where a request went, as far as it got.
struct Destination {
  net::Address address;  // port zero until one is chosen
  std::optional<http::Version> version;
};

using Pools = std::map<std::tuple<net::Address, Lane, const net::TlsClient*, const ForwardProxy*, net::Duration>,
                       std::shared_ptr<Pool>>;

// The HTTP/1.1 connections of a client connection that has logged in to them. They end with it.
struct PrivatePools {
  explicit PrivatePools(const net::Address& its_client) : client(its_client) {}
  ~PrivatePools();
  // A proxy in front may send another client's request on the same connection.
  bool may_serve(const net::Address& asking) const { return asking.ip == client.ip && pools.size() <= kMost; }

  static constexpr size_t kMost = 16;
  net::Address client;
  Pools pools;
  uint64_t affinity = net::random_bits();
};

// Whose request it is, mostly for when memory or sockets run short. The program's own have none.
struct Patron {
  net::Address address{};
  bool is_held_to_share = false;
  std::shared_ptr<PrivatePools> own_pools{};
};

// One loop's HTTP client: its pools and its DNS cache.
class Client {
 public:
  explicit Client(net::Duration connect_timeout) : connect_timeout_(connect_timeout) {}

  // The end to link one request with. It finds a connection, and retries where that is provably safe.
  // The first two arguments must live until it is closed.
  stream::Stream& open(const Backend& backend, Destination& destination, const Patron& patron = {});

  Pool& pool_for(const net::Address& address, Lane lane, const Backend& backend, PrivatePools* own = nullptr);
  net::Resolver& resolver() { return resolver_; }

 private:
  void forget_unused_pools();

  net::Duration connect_timeout_;
  net::Resolver resolver_;
  Pools pools_;
  net::Timer sweep_{[this] { forget_unused_pools(); }};
};

}  // namespace fairlead::client
