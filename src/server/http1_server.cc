#include "server/http1_server.h"

#include "stream/http1_connection.h"

namespace fairlead::server {
namespace {

using http::Framing;
using http::Persistence;
using net::Farewell;
using stream::Ending;
using stream::Reason;

class Http1Server final : public stream::Http1Connection {
 public:
  Http1Server(std::unique_ptr<net::Socket> socket, Context context)
      : Http1Connection(std::move(socket)), context_(std::move(context)) {}

 private:
  enum class Wait : uint8_t { nothing, idle, head, reader, rest_of_body };

  struct Request {
    bool is_head = false;
    bool is_http1_0 = false;
    bool offers_upgrade = false;
    bool sends_nothing_more = false;
    bool may_withhold_body = false;
    bool is_last = false;
    bool hung_up = false;
  };

  bool read_head(std::string_view& input) override {
    if (socket_->congested()) return false;
    http::Head head;
    const auto [complete, fault] = head_reader_.read(input, http::Validator::Part::request, head);
    if (fault) refuse(Ending::of_bad_request(fault), head);
    if (!complete) return false;
    const Framing framing = head.framing();
    begin_input_body(framing, head.content_length.value_or(0));
    open(head);
    peer().write_head(head, framing == Framing::none);
    return true;
  }

  void open(const http::Head& head) {
    wait_for(Wait::nothing);
    request_ = {.is_head = head.method == "HEAD",
                .is_http1_0 = head.version == http::Version::http1_0,
                .offers_upgrade = !head.upgrade.empty(),
                // A body may be followed by an empty line.
                .sends_nothing_more = head.close && head.framing() == Framing::none && head.upgrade.empty(),
                .may_withhold_body = head.framing() != Framing::none && head.find("expect"),
                .is_last = head.close};
    link(*this, context_.service.open(context_.caller));
  }

  void refuse(const Ending& ending, const http::Head& partial) {
    open(partial);
    refuse_rest(ending, &partial);
  }

  void on_bad_body(const http::Fault& fault) override { refuse_rest(Ending::of_bad_request(fault), nullptr); }

  void refuse_rest(const Ending& ending, const http::Head* head) {
    input_ = Phase::done;
    request_.is_last = true;
    request_.sends_nothing_more = false;
    peer().on_bad_request(ending, head);
  }

  void write_head(http::Head& head, bool last) override {
    if (head.status < 200) {
      if (request_.is_http1_0) return;
      http::write_head(head, Framing::none, Persistence::implied, socket_->output());
      if (head.status != 101) return;
      output_ = Phase::done;
      return switch_protocols();
    }
    const bool bodiless = http::is_bodiless(head.status, request_.is_head);
    if (last && !bodiless && !head.content_length) head.set_content_length(0);
    const Framing framing = bodiless || last ? Framing::none : http::choose_framing(head, !request_.is_http1_0);
    // After a refusal, what the client sends next could be the rest of its body, its tunnel or a new request.
    const bool refused =
        request_.offers_upgrade || (input_ != Phase::done && (head.status >= 300 || request_.may_withhold_body));
    request_.is_last |= refused || framing == Framing::until_close || net::Loop::current().draining();
    const Persistence persistence = request_.is_last      ? Persistence::close
                                    : request_.is_http1_0 ? Persistence::keep_alive
                                                          : Persistence::implied;
    http::write_head(head, framing, persistence, socket_->output());
    begin_output_body(framing);
  }

  void on_closed(const Ending&) override {
    if (output_ != Phase::done) {
      // FIN shows that a framed message is unfinished; where FIN is the framing, only a reset can.
      return shut(output_ == Phase::body && output_framing_ == Framing::until_close ? Farewell::abort
                                                                                    : Farewell::lingering);
    }
    next_request();
    settle_unless_parsing();
  }

  void next_request() {
    if (request_.is_last || switched_) {
      return shut(request_.sends_nothing_more && socket_->held().empty() ? Farewell::prompt : Farewell::lingering);
    }
    socket_->wake();
    // The response promised that the connection stays open, so what is left of the body is read and dropped.
    if (input_ != Phase::done) return wait_for(Wait::rest_of_body);
    input_ = output_ = Phase::head;
    wait_for(Wait::nothing);
  }

  void on_input_stopped() override {
    if (!linked()) {
      if (!socket_->congested()) shut(Farewell::prompt);
    } else if (input_ == Phase::body || socket_->broken()) {
      const bool left = input_ == Phase::done && socket_->input() != net::Socket::Input::failed;
      close({left ? Reason::cancelled : Reason::connection_lost, socket_->error_text()});
      shut(Farewell::abort);
    } else if (!switched_ && !has_sent_more() && !std::exchange(request_.hung_up, true)) {
      peer().pass_hang_up();
    }
  }

  bool has_sent_more() const { return socket_->held().find_first_not_of("\r\n") != std::string_view::npos; }

  void settle() override {
    if (waiting_ == Wait::rest_of_body && input_ == Phase::done) next_request();
    if (retired() || input_ != Phase::head) return;
    if (socket_->congested()) return wait_for(Wait::reader);
    if (waiting_ == Wait::reader) socket_->wake();
    if (waiting_ != Wait::head) wait_for(has_sent_more() ? Wait::head : Wait::idle);
  }

  void wait_for(Wait wait) {
    if (std::exchange(waiting_, wait) == wait) return;
    if (wait == Wait::nothing || wait == Wait::reader) return timer_.stop();
    timer_.start(wait != Wait::idle                ? context_.service.settings().head_timeout
                 : net::Loop::current().draining() ? kPatienceInDrain
                                                   : context_.service.settings().idle_timeout);
  }

  void on_timeout() {
    if (retired()) return;
    if (waiting_ != Wait::head || socket_->held().empty()) return shut(Farewell::lingering);
    refuse({Reason::head_timeout, "the request's head took too long to arrive"}, {});
  }

  void on_drain() override {
    if (waiting_ == Wait::idle) timer_.start(kPatienceInDrain);
  }

  void on_drain_deadline() override {
    if (!linked()) shut(Farewell::lingering);
  }

  Context context_;
  Request request_;
  Wait waiting_ = Wait::nothing;
  net::Timer timer_{[this] { on_timeout(); }};
};

}  // namespace

void serve_http1(std::unique_ptr<net::Socket> socket, Context context) {
  net::spawn<Http1Server>(std::move(socket), std::move(context));
}

}  // namespace fairlead::server
