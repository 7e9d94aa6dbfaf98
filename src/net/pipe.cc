#include "net/pipe.h"

#include <fcntl.h>
#include <linux/sock_diag.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>

namespace fairlead::net {
namespace {
constexpr int64_t kCapacity = 1024 * 1024;  // the most that an unprivileged process gets by default
constexpr int64_t kLeast = 64 * 1024;
}  // namespace

Pipe* Pipe::of_this_thread() {
  thread_local Pipe pipe;
  if (pipe.in_) return &pipe;
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC) != 0) return nullptr;
  pipe.out_ = Descriptor(ends[0]);
  pipe.in_ = Descriptor(ends[1]);
  fcntl(ends[1], F_SETPIPE_SZ, static_cast<int>(kCapacity));
  return &pipe;
}

size_t Pipe::fitting_into(int socket) {
  std::array<uint32_t, SK_MEMINFO_VARS> memory{};
  socklen_t size = sizeof memory;
  getsockopt(socket, SOL_SOCKET, SO_MEMINFO, memory.data(), &size);
  const int64_t room = int64_t{memory[SK_MEMINFO_SNDBUF]} - memory[SK_MEMINFO_WMEM_QUEUED];
  return static_cast<size_t>(std::clamp(room - room / 8, kLeast, kCapacity));  // an eighth for the kernel's overhead
}

size_t Pipe::fill(int socket, size_t count) {
  return static_cast<size_t>(
      std::max<ssize_t>(splice(socket, nullptr, in_.get(), nullptr, count, SPLICE_F_NONBLOCK), 0));
}

ssize_t Pipe::pour(int socket, size_t count) {
  return splice(out_.get(), nullptr, socket, nullptr, count, SPLICE_F_NONBLOCK);
}

void Pipe::take(char* into, size_t count) {
  // Bytes left behind would turn up in somebody else's stream.
  if (::read(out_.get(), into, count) != static_cast<ssize_t>(count)) std::abort();
}

}  // namespace fairlead::net
