// A level-triggered epoll loop and loopback sockets, for the load generator and the relay.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace bench {

using Clock = std::chrono::steady_clock;

// The most that one socket moves in one turn of the loop.
constexpr size_t kQuantum = 256 * 1024;

// Ends the run. The driver shows the line in place of the cell's figures.
[[noreturn]] inline void fail(const std::string& reason) {
  std::printf("failed: %s\n", reason.c_str());
  std::fflush(stdout);
  std::_Exit(1);
}

inline int checked(int result, const char* call) {
  if (result < 0) fail(std::string(call) + ": " + std::strerror(errno));
  return result;
}

inline void set_option(int fd, int level, int name, int value) {
  checked(setsockopt(fd, level, name, &value, sizeof value), "setsockopt");
}

inline int open_socket() {
  const int fd = checked(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "socket");
  set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  return fd;
}

inline sockaddr_in loopback(uint16_t port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}}; }

inline int dial(uint16_t port) {
  const int fd = open_socket();
  const sockaddr_in address = loopback(port);
  const int result = connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address);
  if (result < 0 && errno != EINPROGRESS) checked(result, "connect");
  return fd;
}

inline uint32_t local_ip(int fd) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  checked(getsockname(fd, reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  return ntohl(address.sin_addr.s_addr);
}

inline int listen_on(const sockaddr_in& address) {
  const int fd = open_socket();
  set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
  checked(bind(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind");
  checked(listen(fd, UINT16_MAX), "listen");
  return fd;
}

class Loop;

// A descriptor in the loop. The loop owns it, and frees it on the turn after `close`.
class Watcher {
 public:
  Watcher(Loop& loop, int fd) : loop_(loop), fd_(fd) {}
  virtual ~Watcher() = default;
  virtual void on_ready(uint32_t events) = 0;
  bool is_open() const { return fd_ >= 0; }

 protected:
  int fd() const { return fd_; }
  void watch(uint32_t events);
  void close();

 private:
  Loop& loop_;
  int fd_;
  uint32_t events_ = EPOLLIN;
};

class Loop {
 public:
  template <class Kind, class... Arguments>
  Kind& add(int fd, Arguments&&... arguments) {
    auto owned = std::make_unique<Kind>(*this, fd, std::forward<Arguments>(arguments)...);
    Kind& watcher = *owned;
    control(EPOLL_CTL_ADD, fd, EPOLLIN, &watcher);
    open_[fd] = std::move(owned);
    return watcher;
  }

  void turn(int timeout_ms) {
    closed_.clear();
    const int count = epoll_wait(epoll_, ready_.data(), static_cast<int>(ready_.size()), timeout_ms);
    if (count <= 0) return;
    for (const epoll_event& event : std::span(ready_.data(), static_cast<size_t>(count))) {
      auto* watcher = static_cast<Watcher*>(event.data.ptr);
      if (watcher->is_open()) watcher->on_ready(event.events);
    }
  }

 private:
  friend class Watcher;

  void control(int operation, int fd, uint32_t events, Watcher* watcher) const {
    epoll_event event{events, {watcher}};
    checked(epoll_ctl(epoll_, operation, fd, &event), "epoll_ctl");
  }

  int epoll_ = checked(epoll_create1(0), "epoll_create1");
  std::array<epoll_event, 512> ready_{};
  std::unordered_map<int, std::unique_ptr<Watcher>> open_;
  std::vector<std::unique_ptr<Watcher>> closed_;
};

inline void Watcher::watch(uint32_t events) {
  if (events != events_) loop_.control(EPOLL_CTL_MOD, fd_, events, this);
  events_ = events;
}

inline void Watcher::close() {
  loop_.closed_.push_back(std::move(loop_.open_.extract(fd_).mapped()));
  ::close(fd_);
  fd_ = -1;
}

// Hands each accepted descriptor to `accept`.
template <class Accept>
void serve(Loop& loop, const sockaddr_in& address, Accept accept) {
  struct Listener : Watcher {
    Listener(Loop& owner, int socket, Accept handler) : Watcher(owner, socket), accept(handler) {}
    void on_ready(uint32_t) override {
      for (int peer = 0; (peer = accept4(fd(), nullptr, nullptr, SOCK_NONBLOCK)) >= 0;) accept(peer);
    }
    Accept accept;
  };
  loop.add<Listener>(listen_on(address), accept);
}

}  // namespace bench
