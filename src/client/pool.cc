#include "client/pool.h"

#include <cmath>

#include "client/dial.h"

namespace fairlead::client {
namespace {
constexpr auto kAvoidAfterFailure = std::chrono::seconds(10);
}

Pool::Pool(Key key)
    : key_(std::move(key)), multiplexed_(key_.lane.protocol != Protocol::http1 && !key_.lane.exclusive) {}

PooledConnection* Pool::find_room() {
  for (PooledConnection& connection : connections_) {
    if (connection.has_room()) return &connection;
  }
  return nullptr;
}

bool Pool::can_spare(size_t connections) {
  for (const PooledConnection& connection : connections_) {
    if (connection.has_room() && (multiplexed_ || --connections == 0)) return true;
  }
  return false;
}

double Pool::latency() const {
  constexpr double kFadeSeconds = 10;
  return latency_ *
         std::exp(-std::chrono::duration<double>(net::Loop::current().now() - latency_noted_).count() / kFadeSeconds);
}

void Pool::note_latency(net::Duration latency) {
  const double sample = std::chrono::duration<double>(latency).count();
  latency_ = std::max(sample, 0.8 * this->latency() + 0.2 * sample);
  latency_noted_ = net::Loop::current().now();
}

void Pool::acquire(Waiter& waiter) {
  waiters_.push_back(waiter);
  ++waiter_count_;
  serve_waiters();
}

void Pool::cancel(Waiter& waiter) {
  waiter.unlink();
  --waiter_count_;
}

Pool::Waiter& Pool::next_waiter() {
  Waiter& waiter = waiters_.front();
  cancel(waiter);
  return waiter;
}

void Pool::hand_out_connections() {
  while (waiter_count_ > 0) {
    PooledConnection* connection = find_room();
    if (!connection) break;
    next_waiter().on_connection(*connection);
  }
}

void Pool::serve_waiters() {
  hand_out_connections();
  for (; dials_ < (multiplexed_ ? std::min<size_t>(waiter_count_, 1) : waiter_count_); ++dials_) {
    dial(shared_from_this());
  }
}

void Pool::on_connected(PooledConnection& connection) {
  --dials_;
  avoid_until_ = {};
  multiplexed_ = connection.version() == http::Version::http2 && !key_.lane.exclusive;
  offer(connection);
}

void Pool::offer(PooledConnection& connection) {
  connections_.push_front(connection);  // the most recently used first, so that a surplus goes idle and closes
  serve_waiters();
}

void Pool::abandon() {
  abandoned_ = true;
  for (PooledConnection& connection : connections_) connection.on_pool_abandoned();
}

void Pool::on_dial_failed(const stream::Ending& ending) {
  --dials_;
  avoid_until_ = net::Loop::current().now() + kAvoidAfterFailure;
  hand_out_connections();
  const size_t stranded = multiplexed_ ? waiter_count_ : waiter_count_ - std::min(waiter_count_, dials_);
  for (size_t left = stranded; left > 0 && waiter_count_ > 0; --left) next_waiter().on_no_connection(ending);
}

}  // namespace fairlead::client
