#include "server/http2_server.h"

#include <array>

#include "net/backlog.h"
#include "stream/http2_connection.h"

namespace fairlead::server {
namespace {

using stream::Ending;
using stream::Reason;
using Part = http::Validator::Part;

constexpr auto kSettings = std::to_array<nghttp2_settings_entry>({
    {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, 1024},
    {NGHTTP2_SETTINGS_ENABLE_CONNECT_PROTOCOL, 1},
});
constexpr std::array<uint8_t, 8> kDrainPing = {'d', 'r', 'a', 'i', 'n', 'i', 'n', 'g'};
constexpr auto kPatienceForPing = std::chrono::seconds(1);
// A failure waits behind the response's last bytes, but a client that only ever writes must learn of it too.
constexpr uint32_t kMostDiscardedInFailure = 4 * 1024 * 1024;

class ServerStream final : public stream::Http2Stream {
 public:
  ServerStream(stream::Http2Connection& connection, const Context& context, int32_t id)
      : Http2Stream(connection), context_(context) {
    id_ = id;
    nghttp2_session_set_stream_user_data(connection.session(), id, static_cast<Http2Stream*>(this));
  }

  // It made us start work, and ended before there was an answer, or was malformed.
  bool was_wasteful() const { return !head_sent() || malformed_; }

 private:
  enum class Tunnel : uint8_t { none, offered, open, refused };

  Part expected_part() const override { return opened_ ? Part::trailers : Part::request; }

  void open(const http::Head& head) {
    opened_ = true;
    head_request_ = head.method == "HEAD";
    link(*this, context_.service.open(context_.caller));
  }

  void receive_head(http::Head& head, bool ends_stream) override {
    input_ended_ = ends_stream;
    if (head.upgrade.empty()) {
      input_left_ = head.content_length;
    } else {
      tunnel_ = Tunnel::offered;
    }
    open(head);
    peer().write_head(head, ends_stream || tunnel_ == Tunnel::offered);
  }

  // Until the backend agrees to a tunnel, its bytes wait here. They get no credit, so the window bounds them.
  void receive_data(std::string_view data) override {
    if (tunnel_ == Tunnel::offered) return early_data_.append(data);
    if (failed_) discarded_ += static_cast<uint32_t>(data.size());
    if (discarded_ > kMostDiscardedInFailure) return reset_now(NGHTTP2_INTERNAL_ERROR);
    if (tunnel_ != Tunnel::refused) Http2Stream::receive_data(data);
  }

  void list_backlogs(std::vector<net::Backlog>& into) override {
    if (early_data_.empty()) return;
    const auto drop = [this] {
      if (retired()) return;
      early_data_.clear();
      tunnel_ = Tunnel::refused;
      reset_now(NGHTTP2_ENHANCE_YOUR_CALM);
      close({Reason::connection_lost, net::Backlog::kDropped});
    };
    into.push_back({early_data_.footprint(), context_.caller.address, drop});
  }

  void receive_end(http::Head* trailers) override {
    input_ended_ = true;
    if (tunnel_ == Tunnel::none || tunnel_ == Tunnel::open) Http2Stream::receive_end(trailers);
  }

  void on_malformed(const http::Fault& fault, const http::Head* head) override {
    malformed_ = true;
    if (!opened_ && head) open(*head);
    peer().on_bad_request(Ending::of_bad_request(fault), head);
  }

  void write_head(http::Head& head, bool last) override {
    if (head.status < 200 || head.status == 204) head.erase("content-length");  // or clients reset the stream
    if (head.is_interim()) {
      const auto fields = http::to_field_list(head);
      nghttp2_submit_headers(connection_.session(), NGHTTP2_FLAG_NONE, id_, nullptr, fields.data(), fields.size(),
                             nullptr);
      return connection_.send_soon();
    }
    const bool switching = head.status == 101;
    if (switching) head.status = 200;
    const auto fields = http::to_field_list(head);
    nghttp2_submit_response(connection_.session(), id_, fields.data(), fields.size(),
                            begin_output(last || http::is_bodiless(head.status, head_request_)));
    if (tunnel_ != Tunnel::offered) return;
    tunnel_ = switching ? Tunnel::open : Tunnel::refused;
    const net::Buffer early = std::move(early_data_);
    if (!early.empty()) receive_data(early.view());
    if (input_ended_) receive_end(nullptr);
  }

  void on_closed(const Ending& ending) override {
    // After a whole response, NO_ERROR asks the client to stop sending (RFC 9113, section 8.1).
    const uint32_t otherwise = malformed_                ? NGHTTP2_PROTOCOL_ERROR
                               : tunnel_ == Tunnel::open ? NGHTTP2_CANCEL
                                                         : NGHTTP2_INTERNAL_ERROR;
    const bool answered = output_ended_ && (tunnel_ != Tunnel::open || ending.reason == Reason::complete);
    reset_after_output(answered ? uint32_t{NGHTTP2_NO_ERROR} : reset_code_for(ending, otherwise));
    failed_ = ending.reason != Reason::complete;
    on_resume();  // the client may read what is queued only once it has finished writing
  }

  const Context& context_;
  net::Buffer early_data_;
  Tunnel tunnel_ = Tunnel::none;
  bool opened_ = false;
  bool head_request_ = false;
  bool malformed_ = false;
  bool failed_ = false;
  uint32_t discarded_ = 0;
};

class Http2Server final : public stream::Http2Connection {
 public:
  Http2Server(std::unique_ptr<net::Socket> socket, Context context)
      : Http2Connection(std::move(socket), Role::server, kSettings), context_(std::move(context)) {
    head_timer_.start(context_.service.settings().head_timeout);
    if (net::Loop::current().draining()) on_drain();
  }

 private:
  stream::Http2Stream* accept_stream(int32_t id) override {
    idle_timer_.stop();
    return &net::spawn<ServerStream>(*this, context_, id);
  }

  void on_stream_closed(const stream::Http2Stream& stream) override {
    if (!static_cast<const ServerStream&>(stream).was_wasteful()) {
      wasted_streams_.earn(1);
    } else if (!wasted_streams_.spend()) {
      go_away(NGHTTP2_ENHANCE_YOUR_CALM);  // its other streams go on
    }
    if (stream_count() == 0) idle_timer_.start(context_.service.settings().idle_timeout);
  }

  void on_control_frame(const nghttp2_frame& frame) override {
    if (!std::exchange(greeted_, true)) {
      head_timer_.stop();
      idle_timer_.start(context_.service.settings().idle_timeout);
    }
    const bool ping_answer = frame.hd.type == NGHTTP2_PING && (frame.hd.flags & NGHTTP2_FLAG_ACK);
    if (ping_answer && drain_timer_.running() && std::ranges::equal(frame.ping.opaque_data, kDrainPing)) go_away();
  }

  void on_input_used() override {
    if (std::exchange(timed_block_, unfinished_block()) == unfinished_block()) return;
    timed_block_ == 0 ? head_timer_.stop() : head_timer_.start(context_.service.settings().head_timeout);
  }

  void on_head_timeout() {
    if (retired() || (greeted_ && unfinished_block() == 0)) return;
    abandon({Reason::head_timeout, "an HTTP/2 preface or header block took too long to arrive"});
  }

  // Requests that cross the first GOAWAY are still served. The answer to the ping shows that no more are coming.
  void on_drain() override {
    nghttp2_submit_shutdown_notice(session());
    nghttp2_submit_ping(session(), NGHTTP2_FLAG_NONE, kDrainPing.data());
    send_soon();
    drain_timer_.start(kPatienceForPing);
  }

  void on_closing(const Ending& ending) override {
    if (ending.reason != Reason::connection_lost) context_.service.on_connection_failed(context_.caller, ending);
  }

  Context context_;
  stream::Budget<1000, 100> wasted_streams_;
  int32_t timed_block_ = 0;
  bool greeted_ = false;
  net::Timer head_timer_{[this] { on_head_timeout(); }};
  net::Timer idle_timer_{[this] { go_away(); }};
  net::Timer drain_timer_{[this] { go_away(); }};
};

}  // namespace

void serve_http2(std::unique_ptr<net::Socket> socket, Context context) {
  net::spawn<Http2Server>(std::move(socket), std::move(context));
}

}  // namespace fairlead::server
