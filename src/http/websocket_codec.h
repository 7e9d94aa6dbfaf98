#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "http/websocket_frames.h"

namespace fairlead::http {

// A WebSocket's whole messages, for the places where this program is one end. Pings and closes are answered.
class WebSocketCodec {
 public:
  using Role = WebSocketRole;
  using OnMessage = std::function<void(std::string_view payload, bool text)>;
  using OnOutput = std::function<void(std::string_view bytes)>;

  WebSocketCodec(Role role, OnMessage on_message, OnOutput on_output)
      : role_(role), reader_(role), on_message_(std::move(on_message)), on_output_(std::move(on_output)) {}

  void receive(std::string_view bytes);
  void send(std::string_view payload, bool text) { write(text ? Opcode::text : Opcode::binary, payload); }
  // The closing handshake is over, or the peer broke the protocol.
  bool finished() const { return finished_; }

 private:
  void gather(const FrameReader::Piece& piece);
  void write(Opcode opcode, std::string_view payload);

  Role role_;
  FrameReader reader_;
  OnMessage on_message_;
  OnOutput on_output_;
  std::string message_;
  bool finished_ = false;
};

}  // namespace fairlead::http
