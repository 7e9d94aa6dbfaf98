#include "api_proxy/unix_socket.h"

#include <sys/stat.h>
#include <sys/un.h>

#include <filesystem>

namespace fairlead::api_proxy {

UnixSocket::UnixSocket(std::string path) : path_(std::move(path)) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (path_.size() >= sizeof address.sun_path) throw std::invalid_argument("--unix-socket is longer than 107 bytes");
  path_.copy(address.sun_path, path_.size());
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  const auto open = [] { return net::Descriptor(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)); };

  const net::Descriptor probe = open();
  if (probe && std::filesystem::is_socket(path_) && ::connect(probe.get(), generic, sizeof address) != 0 &&
      errno == ECONNREFUSED) {
    ::unlink(path_.c_str());
  }
  // On Linux, the file gets the socket's mode.
  fd_ = open();
  if (!fd_ || fchmod(fd_.get(), S_IRUSR | S_IWUSR) != 0 || ::bind(fd_.get(), generic, sizeof address) != 0 ||
      ::listen(fd_.get(), SOMAXCONN) != 0) {
    net::throw_errno("cannot listen on " + path_);
  }
}

}  // namespace fairlead::api_proxy
