#pragma once

#include <optional>
#include <string>

#include "tunnel/byte_queue.h"
#include "tunnel/protocol.h"
#include "tunnel/websocket_end.h"

namespace fairlead::tunnel {

// One end of a resumable byte stream, alike on the client and on the server. As a Stream it faces the local bytes: a
// pod's connection or a user's pipes. They travel over one WebSocket after another.
//
// The WebSocket is always read, and the window bounds what waits here, so one direction never holds up the other.
// A window is narrow, except while bytes flow in bulk and a wide one can be borrowed.
class Session : public stream::Endpoint, WebSocketEnd::Handler {
 public:
  // The end to link with a WebSocket that has just opened. It replaces any earlier one. Call greet() next.
  stream::Stream& attach();
  void greet(std::string_view ticket = {});
  // Ends the stream now, and tells the other end why if it can be reached.
  void abandon(const std::string& why);

  bool attached() const { return link_ != nullptr; }
  size_t bytes_held() const { return replay_.size() + backlog_.size(); }
  uint64_t bytes_received() const { return received_ - (end_received_ ? 1 : 0); }
  uint64_t bytes_taken() const { return replay_start_ + replay_.size(); }

 protected:
  explicit Session(http::WebSocketRole role) : role_(role) {}

  virtual void on_greeted(std::string_view /*ticket*/) {}
  virtual void on_detached(const std::string& why) = 0;
  // Called once. `failure` is empty if both directions ended and every byte arrived.
  virtual void on_finished(const std::string& failure) = 0;
  virtual bool borrow_window(bool /*for_arrived_bytes*/) { return true; }
  virtual void return_window() {}
  // What the other end is told when the local stream breaks.
  virtual std::string explain(const stream::Ending& ending) const = 0;

  bool is_complete() const { return end_acknowledged_ && end_passed(); }

 private:
  void write_data(std::string_view data) final;
  void write_end(http::Head*) final;
  bool congested() const final;
  void on_resume() final { deliver(); }
  void on_closed(const stream::Ending& ending) final;
  void on_drain_deadline() final { abandon(is_server() ? "the gateway is shutting down" : "the client was stopped"); }

  void on_piece(std::string_view bytes, bool first, bool last) final;
  void on_websocket_lost(const std::string& failure) final;
  void on_websocket_room() final { transmit(); }

  void on_data(std::string_view bytes);
  void on_control(std::string_view body);
  void on_hello(uint64_t offset, std::string_view text);
  void on_ack(uint64_t offset);
  void on_close(std::string_view text);
  void transmit();
  void deliver();
  void discard_backlog();
  void acknowledge();
  void acknowledge_soon();
  void on_ack_overdue();
  void narrow_inward();
  void tell_window();
  void send(Message type, std::optional<uint64_t> offset, std::string_view rest = {});
  void drop_link(const std::string& why);
  uint64_t send_window() const;
  bool end_passed() const { return end_received_ && passed_ == received_; }
  bool is_server() const { return role_ == http::WebSocketRole::server; }

  http::WebSocketRole role_;
  WebSocketEnd* link_ = nullptr;
  unsigned links_ = 0;
  bool greeted_ = false;  // on this link
  bool may_send_ = false;
  Message reading_ = Message::data;
  std::string control_;

  // Outward. Offsets count bytes, and the end counts as one more.
  ByteQueue replay_;
  uint64_t replay_start_ = 0;
  uint64_t sent_ = 0;
  std::optional<uint64_t> told_window_;  // by the server
  bool wide_outward_ = false;
  bool ended_ = false;
  bool end_acknowledged_ = false;
  bool awaiting_answer_ = false;
  std::string local_failure_;

  // Inward.
  ByteQueue backlog_;
  uint64_t received_ = 0;
  uint64_t passed_ = 0;
  uint64_t acknowledged_ = 0;
  uint64_t discarded_ = 0;
  bool wide_inward_ = false;
  bool end_received_ = false;
  bool ack_due_ = false;

  net::Timer next_ack_{[this] { on_ack_overdue(); }};
  net::Timer discard_soon_{[this] { deliver(); }};
  net::Timer silence_{[this] { drop_link("the connection went silent"); }};
};

}  // namespace fairlead::tunnel
