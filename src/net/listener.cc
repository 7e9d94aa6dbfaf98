#include "net/listener.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/epoll.h>

#include <algorithm>
#include <format>
#include <limits>
#include <stdexcept>

#include "net/diagnostics.h"
#include "net/resolver.h"
#include "net/socket.h"

namespace fairlead::net {
namespace {

constexpr unsigned kAcceptsPerTurn = 64;

Descriptor open_spare() { return Descriptor(::open("/dev/null", O_RDONLY | O_CLOEXEC)); }

Address parse_listen_address(std::string_view text) {
  const auto parts = split_host_port(text);
  if (!parts || !parts->port) {
    throw std::invalid_argument(
        std::format("'{}' is not an address to listen on; write it as 127.0.0.1:8080, [::1]:8080 or :8080", text));
  }
  const Resolution found = resolve_now(std::string(parts->host));
  if (found.addresses.empty()) throw std::runtime_error(std::format("cannot listen on {}: {}", text, found.error));
  // IPv4 first, where a name has both: `localhost` is dialled as 127.0.0.1 more often than as ::1. With no host,
  // IPv6 first, since that socket takes both.
  const auto preferred = std::ranges::find(found.addresses, !parts->host.empty(), &Address::is_v4);
  Address address = preferred == found.addresses.end() ? found.addresses[0] : *preferred;
  address.port = *parts->port;
  return address;
}

}  // namespace

BoundSocket BoundSocket::listen_on(std::string_view text) {
  sockaddr_storage storage;
  socklen_t length = parse_listen_address(text).to_sockaddr(storage);
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  Descriptor fd(::socket(storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (fd) {
    const int on = 1;
    const int off = 0;
    setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (storage.ss_family == AF_INET6) setsockopt(fd.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    tcp::configure(fd.get());
  }
  if (!fd || ::bind(fd.get(), address, length) != 0 || ::listen(fd.get(), std::numeric_limits<int>::max()) != 0 ||
      getsockname(fd.get(), address, &length) != 0) {
    throw_errno(std::format("cannot listen on {}", text));
  }
  return {std::move(fd), Address::from_sockaddr(storage)};
}

Listener::Listener(Descriptor listening, OnAccept on_accept)
    : fd_(std::move(listening)), spare_(open_spare()), on_accept_(std::move(on_accept)) {
  if (!Loop::current().watch(fd_.get(), *this, EPOLLIN)) throw_errno("cannot watch a listener");
}

void Listener::on_events(uint32_t) {
  if (fd_) accept_waiting(kAcceptsPerTurn);
}

void Listener::close() {
  accept_waiting(std::numeric_limits<unsigned>::max());  // closing would reset clients that are already connected
  Loop::current().unwatch_and_close(fd_);
  retire();
}

void Listener::accept_waiting(unsigned most) {
  for (unsigned left = std::clamp(tcp::accept_queue_length(fd_.get()), 1U, most); left > 0; --left) {
    sockaddr_storage peer;
    socklen_t length = sizeof peer;
    Descriptor fd(accept4(fd_.get(), reinterpret_cast<sockaddr*>(&peer), &length, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (fd) {
      on_accept_(std::move(fd), Address::from_sockaddr(peer));
    } else if (errno == EMFILE || errno == ENFILE) {
      shed();
    }
  }
}

// A connection left in the queue would hang its client and keep the listener ready for ever.
void Listener::shed() {
  spare_.reset();
  Descriptor(accept4(fd_.get(), nullptr, nullptr, SOCK_CLOEXEC)).reset();
  spare_ = open_spare();
  report_shedding();
}

void report_shedding() {
  thread_local Throttle throttle;
  if (!throttle.lets_through()) return;
  say("out of file descriptors: refusing new connections; raise the limit (ulimit -n)");
}

}  // namespace fairlead::net
