#include "server/side_port.h"

#include "net/crowding.h"
#include "net/tcp.h"
#include "server/admission.h"

namespace fairlead::server {
namespace {

// The connections that were let in. They have other owners, so each is known by what the kernel calls its socket.
class Seats {
 public:
  void take(int fd, const net::Address& peer) {
    if (seats_.size() == kMost)
      std::erase_if(seats_, [](const Seat& seat) { return seat.id == 0 || net::tcp::id(seat.fd) != seat.id; });
    if (seats_.size() == kMost) make_room();
    seats_.push_back({fd, net::tcp::id(fd), peer});
  }

 private:
  static constexpr size_t kMost = 256;
  struct Seat {
    int fd;
    uint64_t id;
    net::Address peer;
  };

  void make_room() {
    const auto victim = net::first_of_greediest(seats_, &Seat::peer);
    net::tcp::disconnect(victim->fd);
    seats_.erase(victim);
  }

  std::vector<Seat> seats_;  // the oldest first
};

}  // namespace

void serve_here(net::BoundSocket socket, Service& service) {
  auto let_in = [&service, seats = Seats()](net::Descriptor connection, const net::Address& peer) mutable {
    seats.take(connection.get(), peer);
    ++net::Loop::current().clients();
    admit(std::move(connection), {service, {peer}}, nullptr);
  };
  net::spawn<net::Listener>(std::move(socket.fd), std::move(let_in));
}

}  // namespace fairlead::server
