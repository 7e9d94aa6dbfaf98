#include "support/sandbox.h"

#include <fcntl.h>
#include <netdb.h>
#include <sys/epoll.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include "support/target.h"

namespace fairlead::fuzz {
namespace {

Sandbox* present_sandbox = nullptr;
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it is set at compile time
constinit thread_local net::Time simulated_time{std::chrono::hours(1)};

net::Descriptor pair_with(Peer& peer) {
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0, "there are descriptors left");
  const int little = 8 * 1024;  // so that a stalled peer soon pushes back
  setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &little, sizeof little);
  peer.socket = net::Descriptor(ends[0]);
  return net::Descriptor(ends[1]);
}

bool write_some(Peer& peer) {
  if (!peer.socket || peer.delivered == peer.sent.size()) return false;
  const std::string_view rest = std::string_view(peer.sent).substr(peer.delivered);
  const ssize_t count = ::send(peer.socket.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
  if (count > 0) peer.delivered += static_cast<size_t>(count);
  return count > 0;
}

bool read_some(Peer& peer) {
  if (!peer.socket || peer.stalled || peer.saw_end) return false;
  static std::array<char, 64 * 1024> space;
  const ssize_t count = ::recv(peer.socket.get(), space.data(), space.size(), 0);
  if (count > 0) peer.received.append(space.data(), static_cast<size_t>(count));
  peer.saw_end = count == 0 || (count < 0 && errno != EAGAIN);
  return count > 0;
}

}  // namespace

void Peer::send(std::string_view bytes) {
  sent += bytes;
  write_some(*this);
}

Sandbox::Sandbox() {
  present_sandbox = this;
  std::signal(SIGPIPE, SIG_IGN);  // as the program does
}
Sandbox::~Sandbox() { present_sandbox = nullptr; }

net::Descriptor Sandbox::connect_client() {
  ++loop.clients();
  return pair_with(client);
}

void Sandbox::settle() {
  for (bool moved = true; std::exchange(moved, false);) {
    loop.run();
    moved = read_some(client) || write_some(client);
    for (Peer& backend : backends) moved |= read_some(backend) || write_some(backend);
  }
}

void Sandbox::pass_time(net::Duration duration) {
  simulated_time += duration;
  settle();
}

void Sandbox::hang_up() {
  client.close();
  // A retry dials again.
  for (int round = 0; round < 16 && loop.has_residents(); ++round) {
    for (Peer& backend : backends) backend.close();
    settle();
    pass_time(std::chrono::seconds(5));
  }
  require(!loop.has_residents() && loop.clients() == 0, "nothing outlives its peers");
}

}  // namespace fairlead::fuzz

// Each is named in tests/CMakeLists.txt.
extern "C" {

int __wrap_connect(int fd, const sockaddr* address, socklen_t size) {
  using namespace fairlead;
  sockaddr_storage storage{};
  std::memcpy(&storage, address, size);
  fuzz::Peer& backend = fuzz::present_sandbox->backends.emplace_back();
  backend.dialled = net::Address::from_sockaddr(storage);
  return dup2(fuzz::pair_with(backend).get(), fd) == fd ? 0 : -1;
}

int __wrap_getaddrinfo(const char*, const char*, const addrinfo*, addrinfo**) { return EAI_NONAME; }

// std::thread::detach(). A look-up's thread is waited for, or its answer would come at any time.
void __real__ZNSt6thread6detachEv(std::thread* thread);
void __wrap__ZNSt6thread6detachEv(std::thread* thread) {
  fairlead::fuzz::present_sandbox ? thread->join() : __real__ZNSt6thread6detachEv(thread);
}

// The loop stops where it would have slept.
int __wrap_epoll_wait(int epoll, epoll_event* events, int most, int timeout) {
  const int count = epoll_pwait(epoll, events, most, 0, nullptr);
  if (count == 0 && timeout != 0) fairlead::net::Loop::current().stop();
  return count;
}

// std::chrono::steady_clock::now()
int64_t __wrap__ZNSt6chrono3_V212steady_clock3nowEv() {
  return (fairlead::fuzz::simulated_time += std::chrono::nanoseconds(1)).time_since_epoch().count();
}
}
