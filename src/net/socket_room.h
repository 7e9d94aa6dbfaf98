#pragma once

#include <cstdint>

// Keeps the last eighth of the process's sockets for clients that have few. For all threads.
namespace fairlead::net {

inline constexpr const char* kOverShareOfSockets =
    "the gateway is nearly out of descriptors, and this address has over its share";

void set_socket_room(int sockets);
void count_sockets(int change);
bool sockets_are_scarce();
// How many connections a client may have then, and how many more may be dialled for it.
unsigned share_of_sockets();

// A backend connection that is dialled for a client. One HTTP/2 connection can ask for a thousand.
class DialClaim {
 public:
  DialClaim() = default;
  DialClaim(const DialClaim&) = delete;
  DialClaim& operator=(const DialClaim&) = delete;
  ~DialClaim();

  // False if sockets are scarce, and this client has had its share since. It is a tally_of(), or zero for no limit.
  bool make(uint16_t client);

 private:
  uint16_t client_ = 0;
};

}  // namespace fairlead::net
