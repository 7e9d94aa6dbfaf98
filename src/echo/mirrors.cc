#include "echo/behaviours.h"
#include "http/websocket.h"
#include "http/websocket_codec.h"
#include "net/ascii.h"
#include "stream/responder.h"

namespace fairlead::echo {
namespace {

std::string_view first_choice(std::optional<std::string_view> choices) {
  return choices ? net::trim(net::take_until(*choices, ',')) : std::string_view();
}

http::Head accept_upgrade(const http::Head& request) {
  constexpr std::string_view kNegotiation = "X-Stream-Protocol-Version";
  http::Head head;
  head.status = 101;
  head.upgrade = head.arena.keep(first_choice(request.upgrade));
  if (const auto choices = request.find(kNegotiation)) head.add(kNegotiation, first_choice(choices));
  return head;
}

class Mirror final : public stream::Responder {
  void write_head(http::Head& request, bool last) override {
    const bool upgrade = !request.upgrade.empty();
    grpc_ = request.grpc && !upgrade;
    before_tunnel_ = upgrade && !last;
    http::Head head = upgrade ? accept_upgrade(request)
                              : stream::response_head(200, grpc_ ? "application/grpc" : "application/octet-stream");
    sign(head, request);
    peer().write_head(head, false);
    if (last && !upgrade) write_end(nullptr);
  }

  void write_data(std::string_view data) override {
    if (!before_tunnel_) peer().write_data(data);
  }

  void write_end(http::Head* trailers) override {
    if (std::exchange(before_tunnel_, false)) return;
    http::Head success;
    success.add("grpc-status", "0");
    peer().write_end(grpc_ ? &success : trailers);
    finish();
  }

  bool grpc_ = false;
  bool before_tunnel_ = false;  // the upgrade request's own body is still arriving
};

class WebSocketMirror final : public stream::Responder {
  void write_head(http::Head& request, bool last) override {
    auto head = http::accept_websocket(request, last, first_choice(request.find("sec-websocket-protocol")));
    if (!head) {
      return on_bad_request({stream::Reason::bad_request, "a WebSocket handshake has a key and no body"}, &request);
    }
    sign(*head, request);
    says_farewell_ = request.path() == "/farewell";
    peer().write_head(*head, false);
  }

  void write_data(std::string_view data) override {
    codec_.receive(data);
    if (codec_.finished()) write_end(nullptr);
  }

  void write_end(http::Head*) override {
    if (says_farewell_ && !codec_.finished()) codec_.send("farewell", true);
    peer().write_end(nullptr);
    finish();
  }

  bool says_farewell_ = false;  // after the client's half-close
  http::WebSocketCodec codec_{http::WebSocketCodec::Role::server,
                              [this](std::string_view payload, bool text) { codec_.send(payload, text); },
                              [this](std::string_view bytes) { peer().write_data(bytes); }};
};

}  // namespace

stream::Stream& mirror() { return net::spawn<Mirror>(); }
stream::Stream& websocket_mirror() { return net::spawn<WebSocketMirror>(); }

}  // namespace fairlead::echo
