#include "net/tcp.h"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

namespace fairlead::net::tcp {
namespace {

template <typename Value>
void set_option(int fd, int level, int name, Value value) {
  setsockopt(fd, level, name, &value, sizeof value);
}

template <typename Value>
Value option(int fd, int level, int name) {
  Value value{};
  socklen_t size = sizeof value;
  getsockopt(fd, level, name, &value, &size);
  return value;
}

tcp_info info_of(int fd) { return option<tcp_info>(fd, IPPROTO_TCP, TCP_INFO); }

size_t queue_length(int fd, unsigned long which) {
  int length = 0;
  ioctl(fd, which, &length);
  return static_cast<size_t>(length);
}

Address address_by(decltype(getsockname) ask, int fd) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  ask(fd, reinterpret_cast<sockaddr*>(&address), &size);
  return Address::from_sockaddr(address);
}

}  // namespace

void configure(int fd) {
  set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  // The first probe goes out before the 60 s at which load balancers and NATs commonly forget a quiet flow.
  set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 15);
  set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, 8);
  set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

void limit_unsent(int fd, int bytes) { set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, bytes); }

void reset_on_close(int fd) { set_option(fd, SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0}); }

void disconnect(int fd) {
  const sockaddr nowhere{.sa_family = AF_UNSPEC, .sa_data = {}};
  if (connect(fd, &nowhere, sizeof nowhere) != 0) shutdown(fd, SHUT_RDWR);
}

uint64_t id(int fd) { return option<uint64_t>(fd, SOL_SOCKET, SO_COOKIE); }

int take_error(int fd) { return option<int>(fd, SOL_SOCKET, SO_ERROR); }

Address local_address(int fd) { return address_by(getsockname, fd); }

Address peer_address(int fd) { return address_by(getpeername, fd); }

size_t unread(int fd) { return queue_length(fd, SIOCINQ); }

size_t unsent(int fd) { return queue_length(fd, SIOCOUTQNSD); }

size_t unacknowledged(int fd) { return queue_length(fd, SIOCOUTQ); }

// On a listener, tcpi_unacked means this.
unsigned accept_queue_length(int listening) { return info_of(listening).tcpi_unacked; }

Duration silence(int fd) {
  const tcp_info info = info_of(fd);
  return std::chrono::milliseconds(info.tcpi_retransmits > 1 ? info.tcpi_last_ack_recv : 0);
}

Duration round_trip(int fd) { return std::chrono::microseconds(info_of(fd).tcpi_rtt); }

}  // namespace fairlead::net::tcp
