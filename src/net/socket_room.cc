#include "net/socket_room.h"

#include <algorithm>
#include <limits>

#include "net/client_tally.h"

namespace fairlead::net {
namespace {

constinit std::atomic<int> socket_room = std::numeric_limits<int>::max();
constinit std::atomic<int> open_sockets = 0;
constinit std::array<std::atomic<unsigned>, kClientTallies> dials_in_scarcity{};

}  // namespace

void set_socket_room(int sockets) { socket_room = sockets; }

void count_sockets(int change) { open_sockets.fetch_add(change, std::memory_order_relaxed); }

bool sockets_are_scarce() { return open_sockets >= socket_room - socket_room / 8; }

unsigned share_of_sockets() { return static_cast<unsigned>(std::max(socket_room / 128, 1)); }

DialClaim::~DialClaim() {
  if (client_ != 0) --dials_in_scarcity[client_];
}

bool DialClaim::make(uint16_t client) {
  if (client == 0 || client_ != 0 || !sockets_are_scarce()) return true;
  if (dials_in_scarcity[client] >= share_of_sockets()) return false;
  ++dials_in_scarcity[client];
  client_ = client;
  return true;
}

}  // namespace fairlead::net
