#include "client/http1_client.h"

#include "http/caller_fields.h"
#include "http/websocket.h"
#include "net/ascii.h"
#include "net/socket_room.h"
#include "stream/http1_connection.h"

namespace fairlead::client {
namespace {

using http::Framing;
using net::Farewell;
using stream::Ending;
using stream::Reason;
using stream::Retry;

// We close first, since a POST that meets the backend's own closing cannot be sent again.
net::Duration idle_limit_for(uint8_t keep_alive_seconds) {
  using namespace std::chrono_literals;
  if (keep_alive_seconds == 0) return kBackendIdleTimeout;
  return std::clamp<net::Duration>(std::chrono::seconds(keep_alive_seconds - 1), 500ms, kBackendIdleTimeout);
}

class Http1Client final : public stream::Http1Connection, public PooledConnection {
 public:
  Http1Client(std::unique_ptr<net::Socket> socket, std::shared_ptr<Pool> pool)
      : Http1Connection(std::move(socket)), pool_(std::move(pool)) {}

  void start() {
    rest();
    pool_->on_connected(*this);
    pooled_ = !busy_;
  }

 private:
  // What the response to an upgrade request is checked against.
  struct Offer {
    std::string protocols;
    std::string websocket_accept{};
    bool from_http2 = false;
  };

  bool has_room() const override { return true; }
  http::Version version() const override { return http::Version::http1_1; }

  stream::Stream& open_stream() override {
    PooledConnection::unlink();
    idle_timer_.stop();
    busy_ = true;
    heard_ = false;
    request_start_ = socket_->bytes_sent();
    return *this;
  }

  void write_head(http::Head& head, bool last) override {
    if (pool_->key().lane.protocol == Protocol::raw) return switch_at_once();
    follows_head_ = std::exchange(head_request_, head.method == "HEAD");
    if (!head.upgrade.empty()) note_offer(head);
    if (!pool_->key().is_private && http::logs_in_connection(head)) reusable_ = false;
    const bool expects_body = head.method == "POST" || head.method == "PUT" || head.method == "PATCH";
    if (last && expects_body && head.version == http::Version::http2 && !head.content_length)
      head.set_content_length(0);
    const Framing framing = last ? Framing::none : http::choose_framing(head, true);
    sent_body_ = framing != Framing::none;
    http::write_head(head, framing, http::Persistence::implied, socket_->output());
    begin_output_body(framing);
  }

  void switch_at_once() {
    reusable_ = false;
    input_ = output_ = Phase::done;
    switch_protocols();
    http::Head switched;
    switched.status = 101;
    peer().write_head(switched, false);
  }

  // A WebSocket over HTTP/2 has no key and no accept (RFC 8441, section 5), so this hop supplies and checks them.
  void note_offer(http::Head& head) {
    reusable_ = false;
    offer_ = std::make_unique<Offer>(Offer{std::string(head.upgrade)});
    offer_->from_http2 = head.version == http::Version::http2;
    if (!offer_->from_http2 || !net::equals_nocase(head.upgrade, "websocket")) return;
    const std::string key = http::make_websocket_key();
    offer_->websocket_accept = http::websocket_accept_for(key);
    head.erase("sec-websocket-key");
    head.add("Sec-WebSocket-Key", key);
  }

  http::Fault check_against_offer(http::Head& head) const {
    if (head.status != 101) {
      // To an HTTP/2 client, any 2xx would mean that the tunnel is open.
      const bool misleading = offer_ && offer_->from_http2 && head.status / 100 == 2;
      return {misleading ? "the upgrade was answered with 2xx in place of 101" : nullptr};
    }
    if (!offer_ || !http::was_offered(head.upgrade, offer_->protocols))
      return {"101 names no protocol that was offered"};
    if (offer_->websocket_accept.empty()) return {};
    if (head.find("sec-websocket-accept") != offer_->websocket_accept) return {"Sec-WebSocket-Accept is wrong"};
    head.erase("sec-websocket-accept");
    return {};
  }

  bool read_head(std::string_view& input) override {
    if (!busy_) return false;  // settle() closes a connection that speaks unasked
    heard_ = true;
    http::Head head;
    auto [complete, fault] = head_reader_.read(input, http::Validator::Part::response, head);
    if (complete) fault = check_against_offer(head);
    // Some servers send a body after their answer to HEAD, and this may be it.
    if (fault) fail({Reason::bad_response, fault.what, follows_head_ ? Retry::if_idempotent : Retry::never});
    if (fault || !complete) return false;

    if (head.status == 101) {
      input_ = Phase::done;
      switch_protocols();
    } else if (!head.is_interim()) {
      const Framing framing = http::is_bodiless(head.status, head_request_) ? Framing::none : head.framing();
      begin_input_body(framing, head.content_length.value_or(0));
      refused_ = output_ != Phase::done && head.status >= 300;
      // A backend that refuses a request may leave its body unread, and take it for the start of the next one.
      const bool may_be_dirty = (sent_body_ && head.status >= 300) ||
                                (head.status == 204 && (head.chunked || head.content_length.value_or(0) > 0));
      reusable_ &= !head.close && framing != Framing::until_close && !refused_ && !may_be_dirty;
      idle_limit_ = idle_limit_for(head.keep_alive_seconds);
    }
    peer().write_head(head, input_ == Phase::done);
    return true;
  }

  void on_bad_body(const http::Fault& fault) override { fail({Reason::bad_response, fault.what}); }

  void on_input_stopped() override {
    const bool still_sending = busy_ && output_ != Phase::done && !socket_->broken();
    reusable_ = false;
    if (!busy_) return shut(Farewell::prompt);
    if (input_ != Phase::done) return fail({Reason::connection_lost, socket_->error_text(), retry_after_loss()});
    if (still_sending && !refused_) return;  // only its own direction has ended
    shut(Farewell::prompt);
    close({});
  }

  Retry retry_after_loss() const {
    if (heard_ || !pooled_) return Retry::never;
    return socket_->ended_before(request_start_) ? Retry::unprocessed : Retry::if_idempotent;
  }

  void fail(const Ending& ending) {
    if (ending.retry == Retry::unprocessed) socket_->reset();  // what has not left must now never leave
    shut(Farewell::abort);
    close(ending);
  }

  bool pass_hang_up() override {
    reusable_ = false;
    socket_->end_output();
    return true;
  }

  void on_closed(const Ending& ending) override {
    if (input_ == Phase::done && output_ == Phase::done) return settle_unless_parsing();
    // The client wants no answer, but a slow backend has yet to read what it was sent.
    if (switched_ && output_ == Phase::done && ending.reason == Reason::complete) return shut(Farewell::lingering);
    // FIN could be taken for the end of a tunnel, and a stalled backend would never see it behind queued bytes.
    shut(switched_ || (socket_ && socket_->congested()) ? Farewell::abort : Farewell::prompt);
  }

  void settle() override {
    if (!busy_) {
      if (!socket_->held().empty()) shut(Farewell::prompt);
      return;
    }
    if (input_ != Phase::done || output_ != Phase::done) return;
    if (pool_->key().is_private && net::socket_shortage() > 0) reusable_ = false;  // nobody else could use it
    // What follows a response would be taken for the next request's.
    const bool reuse = reusable_ && !socket_->has_unread() && socket_->flushed() && !net::Loop::current().draining();
    if (!reuse) shut(Farewell::prompt);
    close({});
    if (!reuse) return;
    pooled_ = true;
    rest();
    pool_->offer(*this);
  }

  void rest() {
    busy_ = false;
    input_ = output_ = Phase::head;
    const bool is_last = net::Loop::current().draining() || pool_->abandoned();
    idle_timer_.start(is_last ? net::Duration() : idle_limit_);
  }

  void on_pool_abandoned() override { idle_timer_.start({}); }

  void on_drain() override {
    if (!busy_) shut(Farewell::prompt);
  }

  void shut(Farewell farewell) {
    PooledConnection::unlink();
    Http1Connection::shut(farewell);
  }

  std::shared_ptr<Pool> pool_;
  std::unique_ptr<Offer> offer_;
  net::Duration idle_limit_ = kBackendIdleTimeout;
  uint32_t request_start_ = 0;
  bool busy_ = false;
  bool heard_ = false;
  bool pooled_ = false;  // has been idle, so the backend may close it at any moment
  bool reusable_ = true;
  bool refused_ = false;
  bool head_request_ = false;
  bool follows_head_ = false;
  bool sent_body_ = false;
  net::Timer idle_timer_{[this] { shut(Farewell::prompt); }};
};

}  // namespace

void start_http1(std::unique_ptr<net::Socket> socket, const std::shared_ptr<Pool>& pool) {
  net::spawn<Http1Client>(std::move(socket), pool).start();
}

}  // namespace fairlead::client
