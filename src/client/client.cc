#include "client/client.h"

#include "client/call.h"

namespace fairlead::client {
namespace {
constexpr auto kSweepInterval = std::chrono::seconds(30);
}

PrivatePools::~PrivatePools() {
  for (const auto& [key, pool] : pools) pool->abandon();
}

stream::Stream& Client::open(const Backend& backend, Destination& destination, const Patron& patron) {
  Call& call = net::spawn<Call>(*this, destination, patron);
  call.release(backend, {});
  return call.front();
}

Pool& Client::pool_for(const net::Address& address, Lane lane, const Backend& backend, PrivatePools* own) {
  const net::Duration given = backend.persistence ? backend.persistence->connect_timeout : net::Duration();
  const net::Duration timeout = given != net::Duration() ? given : connect_timeout_;
  const bool tls = lane.protocol != Protocol::raw;
  Pools& pools = own ? own->pools : pools_;
  const Pools::key_type key{address, lane, tls ? backend.tls.get() : nullptr, backend.via.get(), timeout};
  if (const auto found = pools.find(key); found != pools.end()) return *found->second;
  if (!sweep_.running()) sweep_.start(kSweepInterval);
  Pool::Key terms{address, lane, tls ? backend.tls : nullptr, backend.via, timeout, own != nullptr};
  return *pools.emplace(key, std::make_shared<Pool>(std::move(terms))).first->second;
}

// Dials and connections share their pool, and a waiter always has a dial.
void Client::forget_unused_pools() {
  std::erase_if(pools_,
                [](const auto& entry) { return entry.second.use_count() == 1 && !entry.second->failed_lately(); });
  if (!pools_.empty()) sweep_.start(kSweepInterval);
}

}  // namespace fairlead::client
