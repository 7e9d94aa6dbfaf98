#pragma once

#include "tunnel/pass.h"
#include "tunnel/websocket_end.h"

namespace fairlead::tunnel {

inline constexpr std::string_view kSkyPilotProxyPath = "/kubernetes-pod-ssh-proxy";
inline constexpr std::string_view kSkyPilotHealthPath = "/api/health";
// Clients use typed framing with servers above this version.
inline constexpr int kLastRawSkyPilotVersion = 21;

// SSH over a WebSocket as SkyPilot's client speaks it. As a Stream it faces the pod.
class SkyPilotStream final : public stream::Endpoint, WebSocketEnd::Handler, Held {
 public:
  SkyPilotStream(Service& service, Admission admission, bool offers_types);

  stream::Stream& websocket() { return link_; }
  void start();

 private:
  enum class Framing : uint8_t { raw, typed, unknown };

  void write_data(std::string_view data) override;
  void write_end(http::Head*) override { end({}); }
  bool congested() const override { return retired() || framing_ == Framing::unknown || link_.full(); }
  void on_resume() override;
  void on_closed(const stream::Ending& ending) override { end(explain_loss(pass_.admission(), ending)); }
  void on_drain_deadline() override { end("the gateway is shutting down"); }
  bool describe(net::OpenStream& stream) const override;
  void on_close_request() override { end("an operator closed this stream"); }

  void on_piece(std::string_view bytes, bool first, bool last) override;
  void on_websocket_lost(const std::string& failure) override;
  void on_websocket_room() override { peer().on_resume(); }
  bool wants_pause() const override { return peer().congested(); }

  void end(const std::string& failure) override;
  void settle_on(Framing framing);

  WebSocketEnd& link_;  // they retire together
  Pass pass_;
  Framing framing_;
  char type_ = 0;
  std::string control_;
  std::string early_;
  uint64_t bytes_in_ = 0;
  uint64_t bytes_out_ = 0;
  net::Timer timer_{[this] { framing_ == Framing::unknown ? settle_on(Framing::typed) : start(); }};
};

}  // namespace fairlead::tunnel
