#include "tunnel/websocket_end.h"

namespace fairlead::tunnel {

using http::Opcode;

void WebSocketEnd::write(Opcode opcode, std::string_view prefix, std::string_view rest) {
  const http::Frame frame(role_, opcode, prefix, rest);
  peer().write_data(frame.start);
  if (!frame.end.empty()) peer().write_data(frame.end);
}

void WebSocketEnd::say_goodbye(uint16_t code, std::string_view reason) {
  if (retired()) return;
  handler_ = nullptr;
  write(Opcode::close, http::close_payload(code, reason), {});
  peer().write_end(nullptr);
  // A client that left now would reset the connection under its own last words, so it waits for the server's.
  role_ == http::WebSocketRole::server ? finish() : farewell_.start(std::chrono::seconds(1));
}

void WebSocketEnd::cut() {
  handler_ = nullptr;
  finish({stream::Reason::cancelled});
}

void WebSocketEnd::write_data(std::string_view data) {
  while (handler_ && !data.empty()) {
    const http::FrameReader::Piece piece = reader_.read(data);
    if (piece.fault) return lose(std::string("not valid WebSocket: ") + piece.fault);
    if (piece.opcode == Opcode::text) return lose("a WebSocket message is text, and only binary ones are taken");
    if (piece.opcode == Opcode::close) {
      Handler& handler = *handler_;
      say_goodbye();
      return handler.on_websocket_lost({});
    }
    // A peer that does not read is owed no answer, or it could grow our queue without bound.
    if (piece.opcode == Opcode::ping && !full()) write(Opcode::pong, piece.bytes, {});
    if (piece.opcode != Opcode::binary || (piece.bytes.empty() && !piece.last)) continue;
    handler_->on_piece(piece.bytes, !std::exchange(in_message_, !piece.last), piece.last);
  }
}

void WebSocketEnd::on_resume() {
  if (handler_) handler_->on_websocket_room();
}

void WebSocketEnd::on_closed(const stream::Ending& ending) {
  lose(ending.detail.empty() ? "the connection was lost" : ending.detail);
}

void WebSocketEnd::lose(const std::string& failure) {
  Handler* handler = handler_;
  cut();
  if (handler) handler->on_websocket_lost(failure);
}

}  // namespace fairlead::tunnel
