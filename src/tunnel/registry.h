#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "net/address.h"
#include "stream/stream.h"
#include "tunnel/ledger.h"

namespace fairlead::tunnel {

// A stream that a user holds, as other threads may ask things of it.
class Held {
 public:
  virtual void end(const std::string& why) = 0;
  // Takes a new WebSocket, which `join` links with the end that it is given.
  virtual void resume(const std::function<void(stream::Stream&)>& /*join*/, const net::Address& /*client*/) {}

 protected:
  ~Held() = default;
};

// Every stream of this process, by id, for all threads. It is asked when streams come, go or change their pace.
class Registry {
 public:
  bool has_room_for(const std::string& user) const;
  void add(const std::string& id, const std::string& user, Held& stream);
  void remove(const std::string& id);
  void set_detached(const std::string& id, size_t bytes_held);
  void set_attached(const std::string& id);
  // As Ledger's. remove() gives back what the stream still has.
  bool widen(const std::string& id, bool for_arrived_bytes);
  void narrow(const std::string& id);

  bool contains(const std::string& id) const;
  // Null unless it lives on this thread.
  Held* find_here(const std::string& id) const;
  // Runs `task` on the stream's own thread, if it is still there by then.
  void post(const std::string& id, const std::function<void(Held&)>& task) const;

 private:
  struct Entry {
    std::string user;
    net::Loop* loop;
    Held* stream;
    size_t wide = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  Ledger ledger_;
};

}  // namespace fairlead::tunnel
