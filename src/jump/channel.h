#pragma once

#include <libssh/callbacks.h>

#include <functional>
#include <memory>
#include <string>

#include "jump/audit.h"
#include "jump/pods.h"
#include "jump/session.h"
#include "net/open_stream.h"
#include "net/socket.h"

namespace fairlead::jump {

// One `direct-tcpip` channel and its connection to a pod. Each direction goes at its reader's pace, and ends by itself.
// Events only record, and call `wake`; libssh is called from the connection's turn alone.
class Channel final : net::Socket::Handler {
 public:
  enum class State : uint8_t {
    dialling,
    unreachable,  // the request awaits its refusal
    reached,      // the request awaits accept()
    open,
    closing,  // we have closed
    closed,
    overrun,  // the client has sent far beyond its window
  };

  // Dials the pod. `caller` describes the connection, whose texts outlast the channel.
  Channel(Session& session, const net::OpenStream& caller, Message request, Pods::Destination destination,
          net::Duration patience, std::function<void()> wake);

  State state() const { return state_; }
  ssh_message request() const { return request_.get(); }
  std::string_view host() const { return ssh_message_channel_request_open_destination(request()); }
  uint16_t port() const { return destination_.address.port; }
  // Why it is unreachable, or ended badly.
  const std::string& failure() const { return failure_; }
  bool accepted() const { return accepted_; }
  Fields target() const;
  Fields summary() const;
  net::OpenStream describe() const;
  void list_backlog(std::vector<net::Backlog>& into) {
    if (pod_) pod_->list_backlog(into);
  }

  void accept();
  // Moves what can be moved.
  void advance();
  // Only while libssh has no message queued, since a request on this channel would be left pointing to nothing.
  void free_if_closed();
  // Ends both directions now.
  void cut(const std::string& reason);
  // Lets go of the pod, which still gets what was sent to it. Calls no libssh.
  void release();

 private:
  class Listing;

  void on_readable() override { wake_(); }
  void on_writable() override;
  void fail_dial(std::string_view why);
  size_t on_data(std::string_view pending);
  void return_credit();
  void send_to_client();
  void close();

  Session& session_;
  const net::OpenStream& caller_;
  Listing* listing_ = nullptr;  // from accept() to release()
  Message request_;
  Pods::Destination destination_;
  std::function<void()> wake_;
  std::unique_ptr<net::Socket> pod_;
  ssh_channel channel_ = nullptr;  // the session's
  ssh_channel_callbacks_struct callbacks_{};
  State state_ = State::dialling;
  bool accepted_ = false;
  bool client_ended_ = false;
  bool client_closed_ = false;
  size_t withheld_ = 0;
  uint64_t credited_ = 0;  // bytes_in_ when the window was last widened
  uint64_t bytes_in_ = 0;
  uint64_t bytes_out_ = 0;
  net::Time start_ = net::Loop::current().now();
  std::string failure_;
  net::Timer deadline_{[this] { fail_dial("no answer"); }};
};

}  // namespace fairlead::jump
