#include "client/http2_client.h"

#include <array>

#include "stream/http2_connection.h"

namespace fairlead::client {
namespace {

using stream::Ending;
using stream::Reason;
using Part = http::Validator::Part;

constexpr auto kSettings = std::to_array<nghttp2_settings_entry>({{NGHTTP2_SETTINGS_ENABLE_PUSH, 0}});
constexpr size_t kMostStreams = 1024;
constexpr auto kSuspectSilence = std::chrono::seconds(2);

class ClientStream final : public stream::Http2Stream {
 public:
  ClientStream(stream::Http2Connection& connection, const net::Socket& socket)
      : Http2Stream(connection), socket_(socket), start_(socket.bytes_sent()) {}

 private:
  Part expected_part() const override { return answered_ ? Part::trailers : Part::response; }

  void write_head(http::Head& head, bool last) override {
    head_request_ = head.method == "HEAD";
    const auto fields = http::to_field_list(head, socket_.tls() ? "https" : "http");
    id_ = nghttp2_submit_request(connection_.session(), nullptr, fields.data(), fields.size(), begin_output(last),
                                 static_cast<Http2Stream*>(this));
    if (id_ < 0) throw std::bad_alloc();  // has_room() ruled out every other cause
  }

  void receive_head(http::Head& head, bool ends_stream) override {
    if (head.is_interim()) return peer().write_head(head, false);
    answered_ = true;
    input_ended_ = ends_stream;
    input_left_ = http::is_bodiless(head.status, head_request_) ? 0 : head.content_length;
    if (ends_stream && input_left_.value_or(0) != 0) return on_malformed({"the announced body is missing"}, nullptr);
    peer().write_head(head, ends_stream);
  }

  void receive_data(std::string_view data) override {
    answered_ ? Http2Stream::receive_data(data) : on_malformed({"DATA came before the response's head"}, nullptr);
  }

  void receive_end(http::Head* trailers) override {
    answered_ ? Http2Stream::receive_end(trailers) : on_malformed({"the stream ended with no response"}, nullptr);
  }

  void on_malformed(const http::Fault& fault, const http::Head*) override {
    reset_now(NGHTTP2_PROTOCOL_ERROR);
    close({Reason::bad_response, fault.what});
  }

  void on_finished(const Ending& ending) override {
    if (head_sent() && (answered_ || !socket_.ended_before(start_))) return close(ending);
    close({ending.reason, ending.detail, stream::Retry::unprocessed});
  }

  void on_closed(const Ending& ending) override {
    if (!input_ended_ || !output_ended_) reset_now(reset_code_for(ending, NGHTTP2_CANCEL));
  }

  const net::Socket& socket_;  // its connection finishes it before giving this up
  uint32_t start_;
  bool head_request_ = false;
  bool answered_ = false;
};

// It joins its pool on the backend's SETTINGS, which prove that it speaks HTTP/2 and say how many streams it takes.
class Http2Client final : public stream::Http2Connection, public PooledConnection {
 public:
  Http2Client(std::unique_ptr<net::Socket> socket, std::shared_ptr<Pool> pool)
      : Http2Connection(std::move(socket), Role::client, kSettings), pool_(std::move(pool)) {
    timer_.start(pool_->connect_timeout());
  }

 private:
  http::Version version() const override { return http::Version::http2; }

  bool takes_another_stream() const {
    const size_t allowed = nghttp2_session_get_remote_settings(session(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    return stream_count() < std::min(allowed, kMostStreams) && nghttp2_session_check_request_allowed(session());
  }

  // When a connection is backed up, new requests get another.
  bool has_room() const override {
    const bool flowing = !socket_->congested() && nghttp2_session_get_remote_window_size(session()) > 0;
    return takes_another_stream() && (stream_count() == 0 || (flowing && !pool_->key().lane.exclusive));
  }

  stream::Stream& open_stream() override {
    timer_.stop();
    if (!pulse_.running()) pulse_.start(kSuspectSilence);
    return net::spawn<ClientStream>(*this, *socket_);
  }

  void on_control_frame(const nghttp2_frame&) override { greeted_ = true; }

  void on_input_used() override {
    if (!greeted_ || !dialling_) return;
    if (!takes_another_stream()) return abandon({Reason::connect_failed, "the backend takes no HTTP/2 streams"});
    dialling_ = false;
    rest();
    pool_->on_connected(*this);
  }

  void on_stream_closed(const stream::Http2Stream&) override {
    if (stream_count() == 0) rest();
  }

  void rest() { timer_.start(net::Loop::current().draining() ? net::Duration() : kBackendIdleTimeout); }

  void on_drain() override {
    if (!dialling_ && stream_count() == 0) leave();
  }

  void on_timeout() {
    if (retired()) return;
    dialling_ ? abandon({Reason::connect_timeout, "the backend sent no HTTP/2 SETTINGS"}) : leave();
  }

  // TCP sends no keep-alives while it retransmits, which it does for a quarter of an hour. The streams that are here
  // may wait for that, as they would directly, but new requests must not join them.
  void check_pulse() {
    if (retired()) return;
    if (socket_->silence() >= kSuspectSilence) return leave();
    if (socket_->unacknowledged() > 0) pulse_.start(kSuspectSilence);
  }

  void leave() {
    PooledConnection::unlink();
    go_away();
  }

  void on_closing(const Ending& ending) override {
    PooledConnection::unlink();
    if (!std::exchange(dialling_, false)) return;
    const bool spoke_badly = ending.reason == Reason::bad_response;
    pool_->on_dial_failed({ending.reason, (spoke_badly ? "the backend does not speak HTTP/2: " : "") + ending.detail});
  }

  std::shared_ptr<Pool> pool_;
  bool greeted_ = false;
  bool dialling_ = true;
  net::Timer pulse_{[this] { check_pulse(); }};
  net::Timer timer_{[this] { on_timeout(); }};
};

}  // namespace

void start_http2(std::unique_ptr<net::Socket> socket, const std::shared_ptr<Pool>& pool) {
  net::spawn<Http2Client>(std::move(socket), pool);
}

}  // namespace fairlead::client
