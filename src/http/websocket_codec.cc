#include "http/websocket_codec.h"

#include <openssl/asn1.h>

#include <utility>

#include "net/openssl.h"

namespace fairlead::http {
namespace {

constexpr uint64_t kLargestMessage = 64 << 20;
constexpr uint16_t kProtocolError = 1002;
constexpr uint16_t kInvalidText = 1007;
constexpr uint16_t kTooBig = 1009;

bool is_utf8(std::string_view text) {
  const int size = static_cast<int>(text.size());
  if (ASN1_mbstring_copy(nullptr, net::bytes_of(text), size, MBSTRING_UTF8, B_ASN1_UTF8STRING) > 0) return true;
  net::take_openssl_error();
  return false;
}

}  // namespace

void WebSocketCodec::receive(std::string_view bytes) {
  while (!bytes.empty() && !finished_) {
    const FrameReader::Piece piece = reader_.read(bytes);
    if (piece.fault) write(Opcode::close, close_payload(kProtocolError, piece.fault));
    if (piece.opcode == Opcode::close) write(Opcode::close, piece.bytes);
    if (piece.opcode == Opcode::ping) write(Opcode::pong, piece.bytes);
    if (piece.opcode == Opcode::text || piece.opcode == Opcode::binary) gather(piece);
  }
}

void WebSocketCodec::gather(const FrameReader::Piece& piece) {
  if (message_.size() + piece.bytes.size() > kLargestMessage) return write(Opcode::close, close_payload(kTooBig));
  message_ += piece.bytes;
  if (!piece.last) return;
  const std::string message = std::exchange(message_, {});
  const bool text = piece.opcode == Opcode::text;
  if (text && !is_utf8(message)) return write(Opcode::close, close_payload(kInvalidText));
  on_message_(message, text);
}

void WebSocketCodec::write(Opcode opcode, std::string_view payload) {
  if (finished_) return;
  finished_ = opcode == Opcode::close;
  const Frame frame(role_, opcode, {}, payload);
  on_output_(frame.start);
  if (!frame.end.empty()) on_output_(frame.end);
}

}  // namespace fairlead::http
