#pragma once

#include <string>

#include "net/listener.h"

namespace fairlead::api_proxy {

// A socket file that only this user may connect to. It replaces one that nobody listens on, and is removed at the end.
class UnixSocket {
 public:
  explicit UnixSocket(std::string path);
  UnixSocket(const UnixSocket&) = delete;
  UnixSocket& operator=(const UnixSocket&) = delete;
  ~UnixSocket() { ::unlink(path_.c_str()); }

  net::BoundSocket take() { return {std::move(fd_), {}}; }

 private:
  std::string path_;
  net::Descriptor fd_;
};

}  // namespace fairlead::api_proxy
