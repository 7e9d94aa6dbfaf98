#include "jump/channel.h"

#include <algorithm>
#include <array>
#include <format>

#include "net/closing.h"

namespace fairlead::jump {
namespace {

constexpr size_t kWindow = 2 * 1024 * 1024;
// libssh does not hold a client to its window.
constexpr size_t kMostWithheld = 8 * 1024 * 1024;

Channel& channel_at(void* self) { return *static_cast<Channel*>(self); }

}  // namespace

// Stands for an open channel among the loop's residents, where the admin port looks for streams.
class Channel::Listing final : public net::Resident {
 public:
  explicit Listing(Channel& channel) : channel_(channel) {}
  using Resident::retire;

 private:
  bool describe(net::OpenStream& stream) const override {
    stream = channel_.describe();
    return true;
  }
  void on_close_request() override { channel_.cut("an operator closed this stream"); }

  Channel& channel_;
};

Channel::Channel(Session& session, const net::OpenStream& caller, Message request, Pods::Destination destination,
                 net::Duration patience, std::function<void()> wake)
    : session_(session),
      caller_(caller),
      request_(std::move(request)),
      destination_(std::move(destination)),
      wake_(std::move(wake)),
      pod_(std::make_unique<net::Socket>(destination_.address)) {
  pod_->set_handler(*this);
  deadline_.start(patience);
}

Fields Channel::target() const {
  return Fields()
      .text("host", host())
      .number("port", port())
      .text("pod", destination_.pod)
      .text("address", destination_.address.ip_text());
}

Fields Channel::summary() const {
  const auto duration = std::chrono::floor<std::chrono::milliseconds>(net::Loop::current().now() - start_);
  return target()
      .number("bytes_in", bytes_in_)
      .number("bytes_out", bytes_out_)
      .number("duration_ms", static_cast<uint64_t>(duration.count()))
      .text("reason", failure_);
}

net::OpenStream Channel::describe() const {
  net::OpenStream stream = caller_;
  stream.start = start_;
  stream.route = destination_.pod;
  stream.host = host();
  stream.backend = destination_.address;
  stream.bytes_in = bytes_in_;
  stream.bytes_out = bytes_out_;
  return stream;
}

void Channel::on_writable() {
  if (state_ == State::dialling) {
    if (pod_->broken()) return fail_dial(pod_->error_text());
    deadline_.stop();
    state_ = State::reached;
  }
  wake_();
}

void Channel::fail_dial(std::string_view why) {
  cut(std::format("cannot connect to port {} of pod {}: {}", port(), destination_.pod, why));
}

void Channel::cut(const std::string& reason) {
  if (!pod_) return;
  failure_ = reason;
  if (accepted_) {
    net::note_failure(describe(), "channel_cut", reason);
  } else {
    state_ = State::unreachable;
  }
  release();
  wake_();
}

void Channel::release() {
  deadline_.stop();
  if (listing_) std::exchange(listing_, nullptr)->retire();
  if (!pod_) return;
  const bool clean = client_ended_ && failure_.empty();
  net::close_socket(std::move(pod_), clean ? net::Farewell::lingering : net::Farewell::abort);
}

void Channel::accept() {
  channel_ = ssh_message_channel_request_open_reply_accept(request());
  if (!channel_) return cut("the channel cannot be opened");
  accepted_ = true;
  state_ = State::open;
  listing_ = &net::spawn<Listing>(*this);
  callbacks_.size = sizeof callbacks_;
  callbacks_.userdata = this;
  callbacks_.channel_data_function = [](ssh_session, ssh_channel, void* data, uint32_t size, int extended, void* self) {
    return static_cast<int>(extended ? size : channel_at(self).on_data({static_cast<char*>(data), size}));
  };
  callbacks_.channel_eof_function = [](ssh_session, ssh_channel, void* self) {
    Channel& channel = channel_at(self);
    channel.client_ended_ = true;
    if (channel.pod_) channel.pod_->end_output();
  };
  callbacks_.channel_close_function = [](ssh_session, ssh_channel, void* self) {
    channel_at(self).client_ended_ = channel_at(self).client_closed_ = true;
  };
  ssh_set_channel_callbacks(channel_, &callbacks_);
}

// libssh gives the client credit for whatever we take, and shows us the rest again. Every byte goes to the pod's socket
// at once, because libssh would not give it up after a disconnect; leaving it untaken only withholds the credit.
size_t Channel::on_data(std::string_view pending) {
  if (pod_) {
    pod_->output().append(pending.substr(withheld_));  // write() would make a system call for each packet
    bytes_in_ += pending.size() - withheld_;
    net::count_bytes(net::Direction::in, pending.size() - withheld_);
  }
  withheld_ = pod_ && !pod_->congested() ? 0 : pending.size();
  if (withheld_ > kMostWithheld) state_ = State::overrun;
  return pending.size() - withheld_;
}

// A read takes what was withheld, and widens the window to whatever more it asks for. By itself, libssh would let the
// window fall to a third of OpenSSH's. Any read may reopen the window, so none may leave something behind.
void Channel::return_credit() {
  static std::array<char, kMostWithheld + kWindow> discarded;
  credited_ = bytes_in_;
  const int taken = ssh_channel_read(channel_, discarded.data(), static_cast<uint32_t>(withheld_ + kWindow), 0);
  withheld_ -= static_cast<size_t>(std::max(taken, 0));
}

void Channel::advance() {
  if (state_ == State::open && pod_ && !client_closed_) {
    const bool owed = withheld_ > 0 || bytes_in_ - credited_ >= kWindow / 4;
    if (owed && !client_ended_ && !pod_->congested()) return_credit();
    send_to_client();
  }
  if (state_ == State::open && (!pod_ || client_closed_)) close();
}

void Channel::free_if_closed() {
  if (state_ != State::closing || !client_closed_) return;
  ssh_channel_free(std::exchange(channel_, nullptr));
  state_ = State::closed;
}

void Channel::send_to_client() {
  if (!session_.congested() && ssh_channel_window_size(channel_) > 0) {
    const std::string_view bytes = pod_->held().empty() ? pod_->read() : pod_->held();
    const size_t taken = bytes.empty() ? 0 : session_.write(channel_, bytes);
    bytes_out_ += taken;
    net::count_bytes(net::Direction::out, taken);
    pod_->keep(bytes.substr(taken));
  }
  if (pod_->input() == net::Socket::Input::open || !pod_->held().empty()) return;
  if (pod_->input() == net::Socket::Input::failed) return cut("the pod's connection failed: " + pod_->error_text());
  ssh_channel_send_eof(channel_);
  if (client_ended_ || pod_->broken()) release();
}

void Channel::close() {
  release();
  state_ = State::closing;
  // ssh_channel_close() would send this too, but would then give up if it could not flush it.
  ssh_channel_send_eof(channel_);
  ssh_channel_close(channel_);
  wake_();  // for free_if_closed()
}

}  // namespace fairlead::jump
