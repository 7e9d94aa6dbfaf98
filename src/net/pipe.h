#pragma once

#include <sys/types.h>

#include "net/descriptor.h"

namespace fairlead::net {

// The pipe through which a thread splices. It is empty between uses, so one serves all of the thread's streams.
class Pipe {
 public:
  // Null while the process is out of descriptors.
  static Pipe* of_this_thread();
  // How much to splice toward `socket`: what its send buffer has room for, within bounds.
  static size_t fitting_into(int socket);

  size_t fill(int socket, size_t count);
  // As send(2).
  ssize_t pour(int socket, size_t count);
  void take(char* into, size_t count);

 private:
  Descriptor out_;
  Descriptor in_;
};

}  // namespace fairlead::net
