#pragma once

#include <memory>

#include "client/backend.h"
#include "stream/stream.h"

namespace fairlead::client {

inline constexpr auto kBackendIdleTimeout = std::chrono::seconds(60);

// A connection is on its pool's list for as long as it may take further requests.
class PooledConnection : public net::Link<PooledConnection> {
 public:
  virtual bool has_room() const = 0;
  virtual stream::Stream& open_stream() = 0;
  virtual http::Version version() const = 0;
  // It may only start a timer, since this comes from a destructor.
  virtual void on_pool_abandoned() {}

 protected:
  ~PooledConnection() = default;
};

// One worker's connections to one address, with one protocol and one TLS identity.
class Pool : public std::enable_shared_from_this<Pool> {
 public:
  class Waiter : public net::Link<Waiter> {
   public:
    virtual void on_connection(PooledConnection& connection) = 0;
    virtual void on_no_connection(const stream::Ending& ending) = 0;

   protected:
    ~Waiter() = default;
  };

  struct Key {
    net::Address address;
    Lane lane;
    std::shared_ptr<const net::TlsClient> tls;
    std::shared_ptr<const ForwardProxy> via;
    net::Duration connect_timeout;
    bool is_private = false;  // to one client connection
  };

  explicit Pool(Key key);

  // Calls back at once if a connection has room, and otherwise from the loop.
  void acquire(Waiter& waiter);
  void cancel(Waiter& waiter);
  // Whether it has that many idle connections, which is not zero, or a shared one with room.
  bool can_spare(size_t connections);

  // Each dial ends in one of these two.
  void on_connected(PooledConnection& connection);
  void on_dial_failed(const stream::Ending& ending);
  // A connection that was busy is free again.
  void offer(PooledConnection& connection);

  // Nobody will ask for a connection again.
  void abandon();
  bool abandoned() const { return abandoned_; }

  const Key& key() const { return key_; }
  net::Duration connect_timeout() const { return key_.connect_timeout; }
  bool failed_lately() const { return net::Loop::current().now() < avoid_until_; }
  // A moving average of the time to a response, in seconds. It fades, so a slow endpoint gets another chance.
  void note_latency(net::Duration latency);
  double latency() const;

 private:
  PooledConnection* find_room();
  Waiter& next_waiter();
  void hand_out_connections();
  void serve_waiters();

  Key key_;
  net::List<PooledConnection> connections_;
  net::List<Waiter> waiters_;
  size_t waiter_count_ = 0;
  size_t dials_ = 0;
  bool multiplexed_;
  bool abandoned_ = false;
  net::Time avoid_until_;
  double latency_ = 0;
  net::Time latency_noted_;
};

}  // namespace fairlead::client
