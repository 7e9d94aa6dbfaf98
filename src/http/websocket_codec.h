#pragma once

#include <functional>
#include <memory>
#include <string_view>

struct wslay_event_context;

namespace fairlead::http {

// WebSocket framing, for the places where this program is one end. Pings and closes are answered.
class WebSocketCodec {
 public:
  enum class Role { server, client };
  using OnMessage = std::function<void(std::string_view payload, bool text)>;
  using OnOutput = std::function<void(std::string_view bytes)>;

  WebSocketCodec(Role role, OnMessage on_message, OnOutput on_output);
  WebSocketCodec(const WebSocketCodec&) = delete;
  ~WebSocketCodec();

  void receive(std::string_view bytes);
  void send(std::string_view payload, bool text);
  // The closing handshake is over, or the peer broke the protocol.
  bool finished() const;

 private:
  struct Callbacks;

  wslay_event_context* context_ = nullptr;
  OnMessage on_message_;
  OnOutput on_output_;
  std::string_view input_;
};

}  // namespace fairlead::http
