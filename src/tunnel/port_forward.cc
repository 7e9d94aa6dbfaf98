#include "tunnel/port_forward.h"

#include <format>

#include "http/websocket.h"
#include "tunnel/protocol.h"
#include "tunnel/websocket_end.h"

namespace fairlead::tunnel {
namespace {

constexpr char kDataChannel = 0;
constexpr char kErrorChannel = 1;
constexpr size_t kPortPrefix = 2;  // each channel begins with its port's number
constexpr auto kQuietAfterEnd = std::chrono::seconds(15);

class PortForward final : public stream::Endpoint, WebSocketEnd::Handler {
 public:
  PortForward() : link_(&net::spawn<WebSocketEnd>(http::WebSocketRole::client, static_cast<Handler&>(*this))) {
    timer_.start(kKeepAlive);
  }
  stream::Stream& websocket() { return *link_; }

 private:
  void write_data(std::string_view data) override {
    if (!link_) return finish();
    for (size_t at = 0; at < data.size() && link_; at += kBlockSize) {
      link_->send({&kDataChannel, 1}, data.substr(at, kBlockSize));
    }
  }

  // This protocol cannot pass an end on, so the answer is awaited until the pod has been quiet for a while.
  void write_end(http::Head*) override {
    ended_ = true;
    link_ ? timer_.start(kQuietAfterEnd) : finish();
  }

  bool congested() const override { return link_ && link_->full(); }
  void on_resume() override {
    if (link_) link_->resume_reading();
  }
  void on_closed(const stream::Ending& ending) override { leave(ending); }
  void on_drain_deadline() override {}  // the stream that it serves ends it

  void on_piece(std::string_view bytes, bool first, bool) override {
    if (bytes.empty()) return;
    if (first) channel_ = bytes[0];
    if (channel_ != kDataChannel && channel_ != kErrorChannel) return;
    bytes.remove_prefix(first ? 1 : 0);
    size_t& unskipped = channel_ == kDataChannel ? data_prefix_ : error_prefix_;
    const size_t skipped = std::min(unskipped, bytes.size());
    unskipped -= skipped;
    bytes.remove_prefix(skipped);
    if (channel_ == kErrorChannel) return void(error_ += bytes.substr(0, kLargestText - error_.size()));
    if (ended_) timer_.start(kQuietAfterEnd);
    if (!bytes.empty()) peer().write_data(bytes);
  }

  void on_websocket_lost(const std::string& failure) override {
    link_ = nullptr;
    timer_.stop();
    if (!error_.empty() || !failure.empty()) {
      return finish({stream::Reason::connection_lost, error_.empty() ? failure : error_});
    }
    peer().write_end(nullptr);
    ended_ ? finish() : peer().on_resume();  // a writer that was held back learns only by writing that nobody reads
  }
  void on_websocket_room() override { peer().on_resume(); }
  bool wants_pause() const override { return peer().congested(); }

  void on_timer() {
    if (!link_) return;
    if (ended_ && !peer().congested() && !link_->full()) {
      return leave({stream::Reason::backend_timeout,
                    "the pod is reached through the API server, which cannot pass on the end of input; the connection "
                    "was closed after 15 s of silence"});
    }
    timer_.start(kKeepAlive);
    if (!link_->full()) link_->send({});  // the runtime cuts a stream that has been idle for hours
  }

  void leave(const stream::Ending& ending) {
    // A slow pod is owed what it was sent, unless the stream was cut.
    const bool was_cut = ending.reason != stream::Reason::complete && ending.reason != stream::Reason::backend_timeout;
    if (WebSocketEnd* link = std::exchange(link_, nullptr))
      was_cut ? link->say_goodbye() : link->say_goodbye_patiently();
    finish(ending);
  }

  static constexpr size_t kBlockSize = 64 * 1024;
  WebSocketEnd* link_;
  char channel_ = 0;
  size_t data_prefix_ = kPortPrefix;
  size_t error_prefix_ = kPortPrefix;
  std::string error_;
  bool ended_ = false;
  net::Timer timer_{[this] { on_timer(); }};
};

}  // namespace

http::Head port_forward_request(const Grant& grant) {
  http::Head request;
  const std::string target =
      std::format("/api/v1/namespaces/{}/pods/{}/portforward?ports={}", grant.ns, grant.name, grant.port);
  request.target = target;
  grant.api->address(request);
  request.add("User-Agent", "fairlead");
  http::offer_websocket(request, "v4.channel.k8s.io");
  return request;
}

stream::Stream& adapt_port_forward(stream::Stream& pod_side) {
  auto& adapter = net::spawn<PortForward>();
  stream::Stream::link(adapter, pod_side);
  return adapter.websocket();
}

}  // namespace fairlead::tunnel
