#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace fairlead::http {

enum class WebSocketRole : uint8_t { server, client };
enum class Opcode : uint8_t { continuation = 0, text = 1, binary = 2, close = 8, ping = 9, pong = 10 };

// Reads the frames of RFC 6455 as they arrive, and holds no message: a large one comes in pieces.
class FrameReader {
 public:
  struct Piece {
    Opcode opcode = Opcode::continuation;  // of the message; `continuation` if there is nothing to report
    std::string_view bytes{};              // valid until this thread reads again
    bool last = false;
    const char* fault = nullptr;
  };

  explicit FrameReader(WebSocketRole role) : masked_(role == WebSocketRole::server) {}
  // Consumes some of `input`, which is not empty. A control frame comes whole.
  Piece read(std::string_view& input);

 private:
  bool read_header(std::string_view& input);
  const char* begin_frame();
  Opcode opcode() const { return static_cast<Opcode>(header_[0] & 0x0f); }

  bool masked_;
  bool in_payload_ = false;
  Opcode message_ = Opcode::continuation;
  uint8_t header_size_ = 0;
  std::array<uint8_t, 14> header_{};
  std::array<uint8_t, 4> mask_{};
  uint64_t left_ = 0;
  std::string control_;
};

// One whole frame, to be sent as these two parts. Both are valid until this thread makes another.
struct Frame {
  // Its payload is `prefix`, of at most 125 bytes, and then `rest`.
  Frame(WebSocketRole role, Opcode opcode, std::string_view prefix, std::string_view rest);

  std::string_view start;
  std::string_view end;
};

std::string close_payload(uint16_t code, std::string_view reason = {});

}  // namespace fairlead::http
