#pragma once

#include <poll.h>
#include <sys/types.h>

#include <string_view>

namespace fairlead::jump {

// libssh polls and then reads 4 KiB, whatever is waiting, which makes 512 system calls for each MiB and halves the
// speed of an upload. It has no setting for that, and no way to be handed its input. So this program has its own
// poll() and recv(): while one of these lives, they serve its socket from large reads. All else goes to the kernel.
//
// The owner lets libssh read until it finds nothing. That is after `share` bytes at the latest, however fast the
// client.
class ReadAhead {
 public:
  ReadAhead(int fd, size_t share);
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  ~ReadAhead();

  // More may be waiting in the kernel.
  bool spent() const { return share_ == 0; }

  static int poll(pollfd* fds, nfds_t count, int milliseconds);
  static ssize_t recv(int fd, void* into, size_t size, int flags);

 private:
  int fd_;
  size_t share_;
  bool polled_ = false;  // a libssh that polls in some other way would never learn of what we hold
  std::string_view held_;
};

}  // namespace fairlead::jump
