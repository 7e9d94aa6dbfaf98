#include "client/client.h"

#include "client/call.h"

namespace fairlead::client {
namespace {
constexpr auto kSweepInterval = std::chrono::seconds(30);
}

stream::Stream& Client::open(const Backend& backend, Destination& destination, const Patron& patron) {
  Call& call = net::spawn<Call>(*this, destination, patron);
  call.release(backend, {});
  return call.front();
}

Pool& Client::pool_for(const net::Address& address, Lane lane, const Backend& backend) {
  const net::Duration own = backend.persistence ? backend.persistence->connect_timeout : net::Duration();
  const net::Duration timeout = own != net::Duration() ? own : connect_timeout_;
  const bool tls = lane.protocol != Protocol::raw;
  std::shared_ptr<Pool>& pool = pools_[{address, lane, tls ? backend.tls.get() : nullptr, backend.via.get(), timeout}];
  if (!pool) {
    pool = std::make_shared<Pool>(Pool::Key{address, lane, tls ? backend.tls : nullptr, backend.via, timeout});
    if (!sweep_.running()) sweep_.start(kSweepInterval);
  }
  return *pool;
}

// Dials and connections share their pool, and a waiter always has a dial.
void Client::forget_unused_pools() {
  std::erase_if(pools_,
                [](const auto& entry) { return entry.second.use_count() == 1 && !entry.second->failed_lately(); });
  if (!pools_.empty()) sweep_.start(kSweepInterval);
}

}  // namespace fairlead::client
