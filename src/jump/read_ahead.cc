#include "jump/read_ahead.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "net/socket.h"

namespace fairlead::jump {
namespace {

constinit thread_local ReadAhead* reading = nullptr;

}  // namespace

ReadAhead::ReadAhead(int fd, size_t share) : fd_(fd), share_(share) { reading = this; }

ReadAhead::~ReadAhead() { reading = nullptr; }

int ReadAhead::poll(pollfd* fds, nfds_t count, int milliseconds) {
  const bool ours = reading && count == 1 && fds->fd == reading->fd_;
  if (ours) reading->polled_ = true;
  if (ours && (fds->events & POLLIN) != 0 && (!reading->held_.empty() || reading->spent())) {
    fds->revents = reading->held_.empty() ? 0 : POLLIN;  // what there is to send waits for a poll of the kernel
    return fds->revents != 0;
  }
  const timespec patience{milliseconds / 1000, milliseconds % 1000 * 1'000'000L};
  return ppoll(fds, count, milliseconds < 0 ? nullptr : &patience, nullptr);
}

ssize_t ReadAhead::recv(int fd, void* into, size_t size, int flags) {
  if (!reading || fd != reading->fd_ || !reading->polled_) return recvfrom(fd, into, size, flags, nullptr, nullptr);
  std::string_view& held = reading->held_;
  if (held.empty()) {
    static std::array<char, net::Socket::kReadSize> space;
    // After a hang-up, libssh reads whatever poll() has said. A read of nothing would look like the end.
    const size_t wanted = std::min(std::max(reading->share_, size), space.size());
    const ssize_t count = recvfrom(fd, space.data(), wanted, flags, nullptr, nullptr);
    if (count <= 0) return count;
    held = {space.data(), static_cast<size_t>(count)};
    reading->share_ -= std::min(reading->share_, held.size());
  }
  const size_t given = held.copy(static_cast<char*>(into), size);
  held.remove_prefix(given);
  return static_cast<ssize_t>(given);
}

}  // namespace fairlead::jump

extern "C" int poll(pollfd* fds, nfds_t count, int milliseconds) {
  return fairlead::jump::ReadAhead::poll(fds, count, milliseconds);
}

extern "C" ssize_t recv(int fd, void* into, size_t size, int flags) {
  return fairlead::jump::ReadAhead::recv(fd, into, size, flags);
}
