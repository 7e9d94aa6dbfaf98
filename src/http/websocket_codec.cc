#include "http/websocket_codec.h"

#include <openssl/rand.h>
#include <wslay/wslay.h>

#include <new>

namespace fairlead::http {
namespace {
constexpr uint64_t kLargestMessage = 64 << 20;
}

struct WebSocketCodec::Callbacks {
  static WebSocketCodec& self(void* data) { return *static_cast<WebSocketCodec*>(data); }

  static ssize_t receive(wslay_event_context_ptr context, uint8_t* into, size_t capacity, int, void* data) {
    std::string_view& input = self(data).input_;
    if (input.empty()) {
      wslay_event_set_error(context, WSLAY_ERR_WOULDBLOCK);
      return -1;
    }
    const size_t count = input.copy(reinterpret_cast<char*>(into), capacity);
    input.remove_prefix(count);
    return static_cast<ssize_t>(count);
  }

  static ssize_t send(wslay_event_context_ptr, const uint8_t* bytes, size_t size, int, void* data) {
    self(data).on_output_({reinterpret_cast<const char*>(bytes), size});
    return static_cast<ssize_t>(size);
  }

  static int make_mask(wslay_event_context_ptr, uint8_t* into, size_t size, void*) {
    return RAND_bytes(into, static_cast<int>(size)) == 1 ? 0 : -1;
  }

  static void on_message(wslay_event_context_ptr, const wslay_event_on_msg_recv_arg* message, void* data) {
    if (wslay_is_ctrl_frame(message->opcode)) return;
    self(data).on_message_({reinterpret_cast<const char*>(message->msg), message->msg_length},
                           message->opcode == WSLAY_TEXT_FRAME);
  }
};

WebSocketCodec::WebSocketCodec(Role role, OnMessage on_message, OnOutput on_output)
    : on_message_(std::move(on_message)), on_output_(std::move(on_output)) {
  const wslay_event_callbacks callbacks{
      Callbacks::receive, Callbacks::send, Callbacks::make_mask, nullptr, nullptr, nullptr, Callbacks::on_message};
  const auto init = role == Role::server ? wslay_event_context_server_init : wslay_event_context_client_init;
  if (init(&context_, &callbacks, this) != 0) throw std::bad_alloc();
  wslay_event_config_set_max_recv_msg_length(context_, kLargestMessage);
}

WebSocketCodec::~WebSocketCodec() { wslay_event_context_free(context_); }

void WebSocketCodec::receive(std::string_view bytes) {
  input_ = bytes;
  if (wslay_event_recv(context_) != 0) wslay_event_shutdown_read(context_);
  input_ = {};
  wslay_event_send(context_);
}

// At once, because wslay puts the answer to a close ahead of queued messages and then drops them.
void WebSocketCodec::send(std::string_view payload, bool text) {
  const wslay_event_msg message{text ? uint8_t{WSLAY_TEXT_FRAME} : uint8_t{WSLAY_BINARY_FRAME},
                                reinterpret_cast<const uint8_t*>(payload.data()), payload.size()};
  wslay_event_queue_msg(context_, &message);
  wslay_event_send(context_);
}

bool WebSocketCodec::finished() const { return !wslay_event_want_read(context_) && !wslay_event_want_write(context_); }

}  // namespace fairlead::http
