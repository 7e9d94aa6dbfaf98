#include "net/socket_room.h"

#include <algorithm>
#include <limits>

#include "net/client_tally.h"

namespace fairlead::net {
namespace {

constinit std::atomic<int> socket_room = std::numeric_limits<int>::max();
constinit std::atomic<int> open_sockets = 0;
constinit std::array<std::atomic<unsigned>, kClientTallies> socket_claims{};

}  // namespace

void set_socket_room(int sockets) { socket_room = sockets; }

void count_sockets(int change) { open_sockets.fetch_add(change, std::memory_order_relaxed); }

size_t socket_shortage() {
  return static_cast<size_t>(std::max(open_sockets + 1 - (socket_room - socket_room / 8), 0));
}

unsigned share_of_sockets() { return static_cast<unsigned>(std::max(socket_room / 128, 1)); }

SocketClaim::~SocketClaim() {
  if (tally_ != 0) --socket_claims[tally_];
}

bool SocketClaim::make(const Address& client) {
  if (tally_ != 0) return true;
  const uint16_t tally = tally_of(client);
  if (socket_claims[tally] >= share_of_sockets()) return false;
  ++socket_claims[tally_ = tally];
  return true;
}

}  // namespace fairlead::net
