#include "tunnel/session.h"

#include <boost/endian/conversion.hpp>

#include "net/diagnostics.h"
#include "net/openssl.h"

namespace fairlead::tunnel {
namespace {

using namespace std::chrono_literals;

// Data is always answered soon, so that its sender notices a dead path well before the keep-alives would.
constexpr auto kAckDelay = 1s;
constexpr auto kAnswerPatience = 10s;
constexpr auto kIdlePatience = 2 * kKeepAlive + kAnswerPatience;
constexpr size_t kOffsetSize = 8;
constexpr uint64_t kMostDiscardedAfterLoss = 64 * 1024 * 1024;

uint64_t offset_in(std::string_view bytes) { return boost::endian::load_big_u64(net::bytes_of(bytes)); }

}  // namespace

stream::Stream& Session::attach() {
  if (link_) link_->cut();
  link_ = &net::spawn<WebSocketEnd>(role_, static_cast<Handler&>(*this));
  ++links_;
  greeted_ = may_send_ = false;
  if (told_window_) told_window_ = kNarrowWindow;  // a wide one may have gone to another stream meanwhile
  awaiting_answer_ = true;
  silence_.start(kAnswerPatience);
  return *link_;
}

void Session::greet(std::string_view ticket) {
  send(Message::hello, received_, ticket);
  acknowledge();
  // A new stream's client has nothing yet, so sshd's banner need not wait a round trip to hear that.
  may_send_ = link_ && is_server() && links_ == 1;
  transmit();
}

void Session::send(Message type, std::optional<uint64_t> offset, std::string_view rest) {
  std::array<char, 1 + kOffsetSize> prefix{static_cast<char>(type)};
  boost::endian::store_big_u64(reinterpret_cast<unsigned char*>(&prefix[1]), offset.value_or(0));
  if (link_) link_->send({prefix.data(), offset ? prefix.size() : 1}, rest);
}

void Session::write_data(std::string_view data) {
  replay_.append(data);
  if (!wide_outward_ && replay_.size() >= kNarrowWindow) wide_outward_ = borrow_window(false);
  transmit();
}

void Session::write_end(http::Head*) {
  ended_ = true;
  transmit();
}

bool Session::congested() const {
  if (ended_) return !end_acknowledged_;
  const uint64_t room = wide_outward_ ? send_window() : kNarrowWindow;
  return !may_send_ || sent_ < bytes_taken() || replay_.size() >= room || link_->full();
}

uint64_t Session::send_window() const { return told_window_.value_or(is_server() ? kWindow : kFirstWindow); }

void Session::transmit() {
  const uint64_t before = sent_;
  const uint64_t limit = replay_start_ + send_window();
  while (may_send_ && sent_ < std::min(bytes_taken(), limit) && !link_->full()) {
    const std::string_view bytes = replay_.at(sent_ - replay_start_).substr(0, limit - sent_);
    sent_ += bytes.size();
    send(Message::data, {}, bytes);
  }
  if (!may_send_) return;
  if (ended_ && sent_ == bytes_taken()) {
    ++sent_;
    send(Message::end, {});
    if (!may_send_) return;
  }
  if (sent_ != before && !std::exchange(awaiting_answer_, true)) silence_.start(kAnswerPatience);
  // What a pod wrote before it broke off still arrives, through any number of resumes.
  if (!local_failure_.empty() && replay_.empty() && ended_ == end_acknowledged_) return abandon(local_failure_);
  if (!congested()) peer().on_resume();
}

void Session::on_closed(const stream::Ending& ending) {
  if (ended_ && end_passed()) return;
  // All that it sent has arrived, and it waits for nothing more.
  if (!is_server() && end_acknowledged_ && ending.reason == stream::Reason::complete) return abandon({});
  local_failure_ = explain(ending);
  if (!is_server()) return abandon(local_failure_);
  transmit();
  if (!retired()) discard_soon_.start({});  // not now: this may be inside a write of the backlog
}

void Session::on_piece(std::string_view bytes, bool first, bool last) {
  awaiting_answer_ = false;
  silence_.start(kIdlePatience);
  if (first) {
    if (bytes.empty()) return abandon("the tunnel protocol was broken: an empty message");
    reading_ = static_cast<Message>(bytes[0]);
    bytes.remove_prefix(1);
    control_.clear();
    if (reading_ != Message::close && greeted_ == (reading_ == Message::hello)) {
      return abandon("the tunnel protocol was broken: a connection starts with one hello");
    }
  }
  if (reading_ == Message::data) return on_data(bytes);
  if (control_.size() + bytes.size() > kOffsetSize + kLargestText) {
    return abandon("the tunnel protocol was broken: a message is too long");
  }
  control_ += bytes;
  if (last) on_control(control_);
}

void Session::on_control(std::string_view body) {
  if (reading_ == Message::close) return on_close(body);
  if (reading_ == Message::ack && body.size() == kOffsetSize) return on_ack(offset_in(body));
  if (reading_ == Message::window && body.size() == kOffsetSize && !is_server()) {
    told_window_ = std::clamp(offset_in(body), kNarrowWindow, kWindow);
    return transmit();
  }
  if (reading_ == Message::hello && body.size() >= kOffsetSize)
    return on_hello(offset_in(body), body.substr(kOffsetSize));
  if (reading_ != Message::end || !body.empty() || std::exchange(end_received_, true)) {
    return abandon("the tunnel protocol was broken: a malformed message");
  }
  ++received_;
  acknowledge_soon();
  deliver();
}

void Session::on_hello(uint64_t offset, std::string_view text) {
  greeted_ = true;
  if (offset < replay_start_ + (end_acknowledged_ ? 1 : 0) || offset > bytes_taken() + (ended_ ? 1 : 0) ||
      offset > replay_start_ + kWindow + 1) {
    // To a server, this may be an attempt that the client has given up, and which a later one overtook.
    const std::string why = "the tunnel protocol was broken: a resume at an offset that is not held";
    return is_server() ? drop_link(why) : abandon(why);
  }
  if (!std::exchange(may_send_, true)) sent_ = offset;
  tell_window();
  on_greeted(text);
  transmit();
}

void Session::on_ack(uint64_t offset) {
  if (offset < replay_start_ || offset > sent_)
    return abandon("the tunnel protocol was broken: a wrong acknowledgement");
  end_acknowledged_ |= offset > bytes_taken();
  const uint64_t count = std::min(offset, bytes_taken()) - replay_start_;
  replay_.consume(count);
  replay_start_ += count;
  if (replay_.empty() && std::exchange(wide_outward_, false)) return_window();
  // The client closes, because it can tell no other way whether a stream that is gone had its last bytes.
  is_complete() && !is_server() ? abandon({}) : transmit();
}

void Session::on_data(std::string_view bytes) {
  if (bytes.empty()) return;
  if (end_received_ || received_ + bytes.size() > acknowledged_ + kWindow) {
    return abandon("the tunnel protocol was broken: data beyond the window or the end");
  }
  received_ += bytes.size();
  acknowledge_soon();
  if (backlog_.empty() && linked() && !peer().congested()) {
    passed_ += bytes.size();
    peer().write_data(bytes);
  } else {
    backlog_.append(bytes);
  }
  // It may have been sent before the client heard that its window had narrowed.
  if (!wide_inward_ && backlog_.size() > kFirstWindow) {
    wide_inward_ = borrow_window(true);
    if (!wide_inward_) return abandon("too many of your streams hold data that their targets do not read");
    tell_window();
  }
  deliver();
}

void Session::deliver() {
  while (!backlog_.empty() && linked() && !peer().congested()) {
    const std::string_view bytes = backlog_.at(0);
    passed_ += bytes.size();
    peer().write_data(bytes);
    backlog_.consume(bytes.size());
  }
  if (!local_failure_.empty()) discard_backlog();
  if (retired()) return;
  const bool ends_now = end_received_ && passed_ < received_ && backlog_.empty() && linked();
  if (ends_now) {
    ++passed_;
    peer().write_end(nullptr);
  }
  const bool in_bulk = passed_ - acknowledged_ >= kNarrowWindow;
  if (in_bulk && is_server() && !wide_inward_ && borrow_window(false)) {
    wide_inward_ = true;
    tell_window();
  }
  if (ends_now || in_bulk) acknowledge();
  if (is_complete() && !is_server()) abandon({});
}

// The user's program may read the pod's last words only once it has finished writing. The end is never acknowledged.
void Session::discard_backlog() {
  const size_t size = std::exchange(backlog_, {}).size();
  passed_ += size;
  discarded_ += size;
  if (discarded_ > kMostDiscardedAfterLoss) abandon(local_failure_);
}

void Session::acknowledge_soon() {
  if (!std::exchange(ack_due_, true)) next_ack_.start(kAckDelay);
}

// So little has been passed on lately that others may have the window.
void Session::on_ack_overdue() {
  narrow_inward();
  acknowledge();
}

void Session::narrow_inward() {
  if (!backlog_.empty() || !std::exchange(wide_inward_, false)) return;
  return_window();
  tell_window();
}

void Session::tell_window() {
  if (is_server() && greeted_) send(Message::window, wide_inward_ ? kWindow : kNarrowWindow);
}

void Session::acknowledge() {
  if (!link_) return;
  ack_due_ = false;
  acknowledged_ = passed_;
  next_ack_.start(kKeepAlive);
  send(Message::ack, passed_);
}

void Session::on_close(std::string_view text) {
  const std::string failure(text.empty() && !end_received_ ? "the other end left before the stream's end" : text);
  std::exchange(link_, nullptr)->say_goodbye();
  may_send_ = false;
  const ByteQueue rest = std::exchange(backlog_, {});
  const bool end_is_owed = end_received_ && passed_ < received_;
  passed_ = received_;
  for (size_t at = 0; at < rest.size(); at += rest.at(at).size()) peer().write_data(rest.at(at));
  if (end_is_owed) peer().write_end(nullptr);
  abandon(failure);
}

void Session::on_websocket_lost(const std::string& failure) {
  link_ = nullptr;
  drop_link(failure.empty() ? "the WebSocket was closed" : failure);
}

void Session::drop_link(const std::string& why) {
  if (retired()) return;
  if (link_) std::exchange(link_, nullptr)->cut();
  may_send_ = false;
  silence_.stop();
  narrow_inward();
  on_detached(why);
}

void Session::abandon(const std::string& why) {
  if (retired()) return;
  retire();
  may_send_ = false;
  send(Message::close, {}, net::shortened(why, kLargestText));
  if (link_) std::exchange(link_, nullptr)->say_goodbye();
  finish({why.empty() ? stream::Reason::complete : stream::Reason::cancelled, why});
  on_finished(why);
}

}  // namespace fairlead::tunnel
