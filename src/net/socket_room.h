#pragma once

#include <cstdint>

#include "net/address.h"

// Keeps the last eighth of the process's sockets for clients that have few. For all threads.
namespace fairlead::net {

inline constexpr const char* kOverShareOfSockets =
    "the gateway is nearly out of descriptors, and this address has over its share";

void set_socket_room(int sockets);
void count_sockets(int change);
// How many would have to close for the last eighth to be free again. While any would, sockets are scarce.
size_t socket_shortage();
// How many connections a client may have then, and how many more to backends.
unsigned share_of_sockets();

// A backend connection that a client takes while sockets are scarce. One HTTP/2 connection can ask for a thousand.
class SocketClaim {
 public:
  SocketClaim() = default;
  SocketClaim(const SocketClaim&) = delete;
  SocketClaim& operator=(const SocketClaim&) = delete;
  ~SocketClaim();

  // False if the client has had its share.
  bool make(const Address& client);

 private:
  uint16_t tally_ = 0;
};

}  // namespace fairlead::net
