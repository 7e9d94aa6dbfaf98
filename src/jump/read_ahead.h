#pragma once

#include <poll.h>
#include <sys/types.h>

#include <string_view>

namespace fairlead::jump {

// libssh polls and then reads 4 KiB, whatever is waiting, which makes 512 system calls for each MiB and halves the
// speed of an upload. It has no setting for that, and no way to be handed its input. So this program has its own
// poll() and recv(): while one of these lives, they serve its socket from large reads. All else goes to the kernel.
//
// The owner lets libssh read until nothing is held.
class ReadAhead {
 public:
  explicit ReadAhead(int fd);
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  ~ReadAhead();

  bool holding() const { return !held_.empty(); }

  static int poll(pollfd* fds, nfds_t count, int milliseconds);
  static ssize_t recv(int fd, void* into, size_t size, int flags);

 private:
  int fd_;
  bool polled_ = false;  // a libssh that polls in some other way would never learn of what we hold
  std::string_view held_;
};

}  // namespace fairlead::jump
