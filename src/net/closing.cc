#include "net/closing.h"

#include <algorithm>

#include "net/tls_session.h"

namespace fairlead::net {
namespace {

constexpr auto kPatience = std::chrono::seconds(5);
constexpr auto kPatienceInDrain = std::chrono::milliseconds(250);
constexpr size_t kMostDiscarded = 128 * 1024 * 1024;

class Closing final : public Resident, Socket::Handler {
 public:
  Closing(std::unique_ptr<Socket> socket, Farewell farewell) : socket_(std::move(socket)), farewell_(farewell) {
    socket_->set_handler(*this);
    socket_->request_writable();
    const bool nothing_to_say = farewell_ == Farewell::prompt && socket_->flushed() && !socket_->tls();
    if (farewell_ != Farewell::abort && !nothing_to_say) socket_->end_output();
    if (farewell_ == Farewell::lingering) socket_->wake();
    if (farewell_ != Farewell::prompt) wait();
  }

  bool has_undelivered_bytes() const { return !socket_->flushed() || socket_->unacknowledged() > 0; }

 private:
  void wait() { timer_.start(Loop::current().draining() ? Duration(kPatienceInDrain) : kPatience); }

  void on_readable() override {
    if (farewell_ == Farewell::abort) return;
    discarded_ += socket_->read().size();
    socket_->keep({});
    if (discarded_ > kMostDiscarded) return finish();
    close_if_done();
  }

  void on_writable() override {
    if (farewell_ != Farewell::abort) return close_if_done();
    if (std::exchange(awaiting_kernel_, true) || socket_->broken()) return finish();
    socket_->limit_unsent(1);  // RST discards what the kernel has not sent yet
  }

  void close_if_done() {
    const bool heard_all = farewell_ == Farewell::prompt || socket_->input() != Socket::Input::open;
    if (socket_->broken() || (socket_->flushed() && heard_all)) finish();
  }

  void on_timeout() {
    // A slow reader of a complete message is healthy, and keep-alives find a dead one.
    if (farewell_ == Farewell::lingering && has_undelivered_bytes()) return wait();
    finish();
  }

  void list_backlogs(std::vector<Backlog>& into) override { socket_->list_backlog(into); }

  void on_drain() override {
    if (timer_.running()) wait();
  }

  void finish() {
    farewell_ == Farewell::abort ? socket_->reset() : socket_->close();
    timer_.stop();
    retire();
  }

  std::unique_ptr<Socket> socket_;
  Farewell farewell_;
  bool awaiting_kernel_ = false;
  size_t discarded_ = 0;
  Timer timer_{[this] { on_timeout(); }};
};

}  // namespace

void close_socket(std::unique_ptr<Socket> socket, Farewell farewell) { spawn<Closing>(std::move(socket), farewell); }

bool closing_sockets_owe_bytes() {
  return std::ranges::any_of(Loop::current().residents(), [](const Resident& each) {
    const auto* closing = dynamic_cast<const Closing*>(&each);
    return closing && closing->has_undelivered_bytes();
  });
}

}  // namespace fairlead::net
