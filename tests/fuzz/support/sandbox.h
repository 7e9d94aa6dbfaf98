#pragma once

#include <deque>
#include <string>

#include "net/address.h"
#include "net/loop.h"

namespace fairlead::fuzz {

// The far end of one of the product's sockets.
struct Peer {
  void send(std::string_view bytes);
  void close() { socket.reset(); }

  net::Descriptor socket;
  net::Address dialled{};  // of a backend
  std::string sent{};
  std::string received{};
  size_t delivered = 0;  // of `sent`
  bool stalled = false;  // it does not read
  bool saw_end = false;
};

// A loop with no network and no real time. The linker hands this the product's calls: every connect() leads to a new
// Peer over a socket pair, no name resolves, and the clock moves only when it is told to.
class Sandbox {
 public:
  Sandbox();
  ~Sandbox();

  // Returns the product's end, which `client` is then connected to.
  net::Descriptor connect_client();
  // Runs until neither the product nor a peer has anything left to do.
  void settle();
  void pass_time(net::Duration duration);
  // Closes every peer, and requires that the product then lets go of all that it had for them.
  void hang_up();

  net::Loop loop;
  Peer client;
  std::deque<Peer> backends;  // in the order dialled
};

}  // namespace fairlead::fuzz
