#include "tunnel/descriptor_end.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <memory>

#include "net/tcp.h"

namespace fairlead::tunnel {
namespace {

constexpr size_t kDescriptorRead = 256 * 1024;
constexpr auto kLookoutInterval = std::chrono::seconds(1);

// Whoever started us shares standard input and output.
void give_back(net::Descriptor& descriptor, int flags) {
  if (!descriptor) return;
  fcntl(descriptor.get(), F_SETFL, flags);
  net::Loop::current().unwatch_and_close(descriptor);
}

}  // namespace

DescriptorEnd::DescriptorEnd(net::Descriptor input, net::Descriptor output,
                             std::function<void(const std::string&)> on_gone)
    : input_(std::move(input)), output_(std::move(output)), on_gone_(std::move(on_gone)) {
  former_flags_ = {fcntl(input_.get(), F_GETFL), fcntl(this->output(), F_GETFL)};
  fcntl(input_.get(), F_SETFL, former_flags_[0] | O_NONBLOCK);
  fcntl(this->output(), F_SETFL, former_flags_[1] | O_NONBLOCK);
  // epoll refuses files, which are always ready.
  net::Loop& loop = net::Loop::current();
  if (!is_socket_) loop.watch(output_.get(), *this, EPOLLOUT | EPOLLET);
  loop.watch(input_.get(), *this, EPOLLIN | EPOLLET | (is_socket_ ? EPOLLOUT : 0U));
  loop.call_next_turn(*this);
}

DescriptorEnd::~DescriptorEnd() {
  give_back(input_, former_flags_[0]);
  give_back(output_, former_flags_[1]);
}

void DescriptorEnd::on_events(uint32_t epoll_events) {
  if (retired()) return;
  if (congested()) {
    flush();
    if (!congested()) peer().on_resume();
  }
  if (epoll_events == EPOLLOUT) return;
  readable_ = true;
  on_next_turn();
}

void DescriptorEnd::on_resume() {
  if (readable_ && !input_ended_) net::Loop::current().call_next_turn(*this);
}

void DescriptorEnd::on_next_turn() {
  if (!readable_ || input_ended_ || !linked() || peer().congested()) return;
  thread_local const auto space = std::make_unique_for_overwrite<char[]>(kDescriptorRead);
  const ssize_t count = ::read(input_.get(), space.get(), kDescriptorRead);
  if (count > 0) {
    on_resume();
    return peer().write_data({space.get(), static_cast<size_t>(count)});
  }
  readable_ = false;
  if (count < 0) return errno == EAGAIN ? void() : leave("cannot read: " + net::describe_errno(errno));
  input_ended_ = true;
  lookout_.start(kLookoutInterval);
  peer().write_end(nullptr);
  if (ending_) flush();  // otherwise that is for on_events(), which resumes the peer
}

// With nothing to write, no write would fail. A socket's keep-alives tell a close from a half-close.
void DescriptorEnd::leave_if_deserted() {
  if (ending_) return;
  pollfd reader{.fd = output(), .events = 0, .revents = 0};
  poll(&reader, 1, 0) > 0 && !peer().congested() ? leave({}) : lookout_.start(kLookoutInterval);
}

size_t DescriptorEnd::write_some(std::string_view data) {
  const ssize_t count = ::write(output(), data.data(), data.size());
  if (count < 0 && errno != EAGAIN) leave("cannot write: " + net::describe_errno(errno));
  return static_cast<size_t>(std::max<ssize_t>(count, 0));
}

void DescriptorEnd::write_data(std::string_view data) {
  const bool was_congested = congested();
  if (!was_congested) data.remove_prefix(write_some(data));
  unwritten_.append(data);
  if (!was_congested && congested()) flush();  // a file reports no room, and may take the rest or fail
}

void DescriptorEnd::write_end(http::Head*) {
  ending_ = true;
  flush();
}

void DescriptorEnd::on_closed(const stream::Ending&) {
  aborted_ = !ending_;
  write_end(nullptr);
}

void DescriptorEnd::flush() {
  while (!retired() && congested()) {
    const size_t count = write_some(unwritten_.view());
    if (count == 0) return;
    unwritten_.consume(count);
  }
  if (retired() || !ending_) return;
  if (!aborted_ && !std::exchange(output_ended_, true)) {
    ::shutdown(output(), SHUT_WR);
    if (!is_socket_) {
      give_back(output_, former_flags_[1]);
      fcntl(input_.get(), F_SETFL, former_flags_[0] | O_NONBLOCK);  // on a terminal, the two have one set of flags
    }
    // Nobody at a terminal would think of ending their input once the other side has hung up.
    if (isatty(input_.get()) && !std::exchange(input_ended_, true)) peer().write_end(nullptr);
  }
  if (input_ended_ || !linked()) leave({});
}

void DescriptorEnd::leave(const std::string& failure) {
  if (retired()) return;
  // So that a cut is not taken for the end.
  if (is_socket_ && (aborted_ || !failure.empty())) net::tcp::reset_on_close(input_.get());
  finish({failure.empty() ? stream::Reason::complete : stream::Reason::connection_lost, failure});
  if (on_gone_) on_gone_(failure);
}

}  // namespace fairlead::tunnel
