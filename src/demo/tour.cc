#include "demo/tour.h"

#include <fmt/format.h>

#include "client/client.h"
#include "http/websocket.h"
#include "http/websocket_codec.h"
#include "stream/endpoint.h"

namespace fairlead::demo {
namespace {

using namespace std::string_view_literals;

constexpr auto kPatience = std::chrono::seconds(5);
constexpr int kRounds = 3;

// One stream, which must complete kRounds rounds, each begun only after the one before. Buffering would stall it.
class Visit : public stream::Endpoint {
 public:
  void start(stream::Stream& call, std::string_view authority, std::function<void(const Sight&)> on_done) {
    on_done_ = std::move(on_done);
    timer_.start(kPatience);
    link(*this, call);
    http::Head request;
    request.authority = request.arena.keep(authority);
    prepare(request);
    status_ = request.upgrade.empty() ? 200 : 101;
    const bool last = !request.grpc;
    peer().write_head(request, last);
  }

 protected:
  Visit(std::string kind, std::string evidence) : kind_(std::move(kind)), evidence_(std::move(evidence)) {}

  virtual void prepare(http::Head& request) = 0;
  virtual void begin_round() {}
  virtual bool ended_well(const http::Head*) const { return true; }

  void end_round() { ++rounds_ < kRounds ? begin_round() : peer().write_end(nullptr); }
  // For protocols that are echoed byte for byte.
  void expect_echo(std::string_view data, std::string_view sent) {
    received_ += data;
    if (received_ != sent) return;
    received_.clear();
    end_round();
  }

 private:
  void write_head(http::Head& head, bool) final {
    head.status == status_ ? begin_round() : report(false, fmt::format("answered {}, not {}", head.status, status_));
  }
  void write_end(http::Head* trailers) final {
    const bool ok = rounds_ == kRounds && ended_well(trailers);
    report(ok, ok ? evidence_ : fmt::format("ended badly after {} of {} messages", rounds_, kRounds));
  }
  void on_closed(const stream::Ending& ending) final { report(false, ending.detail); }

  void report(bool ok, const std::string& evidence) {
    if (retired()) return;
    finish();
    on_done_({kind_, evidence, ok});
  }

  std::string kind_;
  std::string evidence_;
  std::string received_;
  std::function<void(const Sight&)> on_done_;
  int status_ = 0;
  int rounds_ = 0;
  net::Timer timer_{[this] { report(false, "timed out"); }};
};

class WebSocketVisit final : public Visit {
 public:
  WebSocketVisit() : Visit("WebSocket", "101, then 3 messages there and back") {}

 private:
  static constexpr std::string_view kMessage = "ahoy";

  void prepare(http::Head& request) override {
    request.method = "GET";
    request.target = "/chat";
    request.upgrade = "websocket";
    request.add("Sec-WebSocket-Version", "13");
    request.add("Sec-WebSocket-Key", http::make_websocket_key());
  }
  void begin_round() override { codec_.send(kMessage, true); }
  void write_data(std::string_view data) override { codec_.receive(data); }

  http::WebSocketCodec codec_{http::WebSocketCodec::Role::client,
                              [this](std::string_view payload, bool) { expect_echo(payload, kMessage); },
                              [this](std::string_view bytes) { peer().write_data(bytes); }};
};

class SpdyVisit final : public Visit {
 public:
  SpdyVisit() : Visit("SPDY", "the upgrade that kubectl exec sends: 101, 3 pings, and a half-close") {}

 private:
  static constexpr std::string_view kPing = "\x80\x03\x00\x06\x00\x00\x00\x04\x00\x00\x00\x01"sv;

  void prepare(http::Head& request) override {
    request.method = "POST";
    request.target = "/api/v1/namespaces/default/pods/shell/exec?command=sh&stdin=true";
    request.upgrade = "SPDY/3.1";
    request.add("X-Stream-Protocol-Version", "v4.channel.k8s.io");
    request.set_content_length(0);
  }
  void begin_round() override { peer().write_data(kPing); }
  void write_data(std::string_view data) override { expect_echo(data, kPing); }
};

class GrpcVisit final : public Visit {
 public:
  GrpcVisit() : Visit("gRPC", "plaintext HTTP/2, 3 messages each way, status 0 in the trailers") {}

 private:
  static constexpr std::string_view kMessage =
      "\x00\x00\x00\x00\x06\x0a\x04"
      "ahoy"sv;

  void prepare(http::Head& request) override {
    request.method = "POST";
    request.target = "/fairlead.Echo/Chat";
    request.grpc = true;
    request.add("content-type", "application/grpc", http::Known::content_type);
  }
  void begin_round() override { peer().write_data(kMessage); }
  void write_data(std::string_view data) override { expect_echo(data, kMessage); }
  bool ended_well(const http::Head* trailers) const override {
    return trailers && trailers->find("grpc-status") == "0";
  }
};

class WatchVisit final : public Visit {
 public:
  WatchVisit() : Visit("watch", "3 events on one response") {}

 private:
  void prepare(http::Head& request) override {
    request.method = "GET";
    request.target = "/watch?count=3&interval=50";
  }
  void write_data(std::string_view data) override {
    for (auto events = std::ranges::count(data, '\n'); events > 0; --events) end_round();
  }
};

}  // namespace

bool take_tour(const net::Address& address, const std::function<void(const Sight&)>& show) {
  net::Loop& loop = net::Loop::current();
  client::Client client(kPatience);
  client::Backend gateway;
  gateway.addresses = {address};
  client::Destination destination;
  bool all_ok = true;
  const auto visit = [&](Visit& stream) {
    stream.start(client.open(gateway, destination), address.text(), [&](const Sight& sight) {
      all_ok &= sight.ok;
      show(sight);
      loop.stop();
    });
    loop.run();
  };
  visit(net::spawn<WebSocketVisit>());
  visit(net::spawn<SpdyVisit>());
  visit(net::spawn<GrpcVisit>());
  visit(net::spawn<WatchVisit>());
  loop.destroy_residents();
  return all_ok;
}

}  // namespace fairlead::demo
