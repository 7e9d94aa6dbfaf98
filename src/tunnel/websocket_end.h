#pragma once

#include <string>

#include "http/websocket_frames.h"
#include "stream/endpoint.h"

namespace fairlead::tunnel {

// Our end of a WebSocket whose handshake is over. It hands on binary messages in pieces, and answers pings and closes.
class WebSocketEnd final : public stream::Endpoint {
 public:
  // The failure of a connection that ended in good order, but with no close frame.
  static constexpr const char* kHungUp = "the connection was closed";

  class Handler {
   public:
    // `bytes` is empty only for a message's last piece.
    virtual void on_piece(std::string_view bytes, bool first, bool last) = 0;
    // It is gone. `failure` is empty after a close frame.
    virtual void on_websocket_lost(const std::string& failure) = 0;
    virtual void on_websocket_room() = 0;
    virtual bool wants_pause() const { return false; }

   protected:
    ~Handler() = default;
  };

  WebSocketEnd(http::WebSocketRole role, Handler& handler) : role_(role), reader_(role), handler_(&handler) {}

  void send(std::string_view prefix, std::string_view rest = {}) { write(http::Opcode::binary, prefix, rest); }
  void ping() { write(http::Opcode::ping, {}, {}); }
  bool full() const { return peer().congested(); }
  void resume_reading() { peer().on_resume(); }
  // After these three the handler hears nothing more. The first delivers what was sent, as a client within a second.
  void say_goodbye(uint16_t code = 1000, std::string_view reason = {});
  // For a client whose process stays, so that its socket can wait for a slow reader.
  void say_goodbye_patiently() {
    say_goodbye();
    finish();
  }
  void cut();

 private:
  void write_data(std::string_view data) override;
  void write_end(http::Head*) override { lose(kHungUp); }
  bool congested() const override { return handler_ && handler_->wants_pause(); }
  void on_resume() override;
  void on_closed(const stream::Ending& ending) override;
  void on_drain_deadline() override {}  // the handler has last words to send

  void write(http::Opcode opcode, std::string_view prefix, std::string_view rest);
  void lose(const std::string& failure);

  http::WebSocketRole role_;
  http::FrameReader reader_;
  Handler* handler_;
  bool in_message_ = false;
  net::Timer farewell_{[this] { cut(); }};
};

}  // namespace fairlead::tunnel
