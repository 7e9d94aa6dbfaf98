#include "tunnel/remote.h"

#include "http/websocket.h"
#include "kube/proxy_variables.h"
#include "kube/reach.h"
#include "net/ascii.h"
#include "net/file.h"
#include "stream/endpoint.h"
#include "tunnel/complaints.h"
#include "tunnel/credentials.h"
#include "tunnel/outbound.h"
#include "tunnel/protocol.h"

namespace fairlead::tunnel {
namespace {

constexpr int kMostRedirects = 5;
constexpr size_t kLargestAnswer = 64 * 1024 * 1024;
constexpr auto kCommandPatience = std::chrono::minutes(5);  // it may wait for a login in a browser

}  // namespace

class Remote::Request final : public stream::Endpoint {
 public:
  Request(Remote& remote, Question question, std::weak_ptr<OnAnswer> on_answer)
      : remote_(remote),
        question_(std::move(question)),
        on_answer_(std::move(on_answer)),
        url_(remote.url_),
        target_(url_.path + question_.target),
        scouting_(url_.scheme == "http") {
    next_.start({});
  }

 private:
  void begin() {
    if (on_answer_.expired()) return finish();
    if (!question_.token.empty()) return send();
    token_is_old_ = !remote_.commanded_token_.empty();
    remote_.with_token([this](const std::string& token, const std::string& failure) {
      question_.token = token;
      failure.empty() ? send() : conclude({failure});
    });
  }

  void send() try {
    http::Head request;
    request.method = "GET";
    request.target = request.arena.keep(target_);
    request.authority = request.arena.keep(url_.authority);
    request.add("User-Agent", "fairlead");
    if (question_.websocket) accept_ = http::offer_websocket(request, kSubprotocol);
    if (!scouting_) add_credentials(request, url_, remote_.login_, question_.token);
    if (!scouting_ && !question_.ticket.empty()) request.add(kResumeField, question_.ticket);
    answer_ = {};
    body_.clear();
    complete_ = false;
    deadline_.start(question_.patience);
    link(*this, net::spawn<Outbound>(remote_.client_, remote_.backend_for(url_)).front());
    peer().write_head(request, true);
  } catch (const std::runtime_error& error) {
    conclude({error.what()});
  }

  void write_head(http::Head& head, bool last) override {
    if (head.is_interim()) return;
    if (head.status == 101) return on_switch(head);
    answer_ = std::move(head);
    complete_ = last;
  }
  void write_data(std::string_view data) override {
    body_ += data;
    if (body_.size() > kLargestAnswer) conclude({"the answer is larger than 64 MiB"});
  }
  void write_end(http::Head*) override { complete_ = true; }
  bool congested() const override { return false; }
  void on_resume() override {}
  void on_drain_deadline() override {}  // a token command may yet call back

  void on_switch(const http::Head& head) {
    if (scouting_ || head.find("sec-websocket-accept") != accept_ ||
        head.find("sec-websocket-protocol") != kSubprotocol) {
      return conclude({explain_foreign_answer(url_, head, {})});
    }
    conclude({.status = 101, .join = [this](stream::Stream& end) { hand_over(end); }});
  }

  void on_closed(const stream::Ending& ending) override {
    if (!complete_) return conclude({explain_no_answer(url_, ending)});
    const bool from_gateway = answer_.find(kMarkField).has_value();
    const bool was_scouting = std::exchange(scouting_, false);
    if (follow_redirect() || (was_scouting && may_want_credentials())) return next_.start({});
    if (!from_gateway) return conclude({explain_foreign_answer(url_, answer_, body_)});
    if (answer_.status == 200) return conclude({.status = 200, .body = std::move(body_)});
    if (answer_.status == 401 && question_.token == remote_.commanded_token_) remote_.commanded_token_.clear();
    if (answer_.status == 401 && std::exchange(token_is_old_, false)) {
      question_.token.clear();
      return next_.start({});
    }
    const std::string line = body_.substr(0, std::min(body_.find('\n'), kLargestText));
    conclude({line.empty() ? "the gateway answered " + std::to_string(answer_.status) : line, answer_.status});
  }

  std::string_view own_path() const { return std::string_view(question_.target).substr(0, question_.target.find('?')); }

  std::optional<kube::Url> redirect() const {
    std::string location(answer_.find("location").value_or(""));
    if (answer_.status / 100 != 3) return std::nullopt;
    if (location.starts_with("//")) location = url_.scheme + ':' + location;
    if (location.starts_with('/')) location = url_.scheme + "://" + url_.authority + location;
    if (net::starts_with_nocase(location, "wss://")) location.replace(0, 2, "http");
    return kube::Url::parse(location, "");
  }

  // A redirect would only be repeated, unless it leads to a login page that our credentials get past.
  bool may_want_credentials() const {
    const auto next = redirect();
    return !next || (remote_.login_.has_proxy_credentials() && !next->path.ends_with(own_path()));
  }

  // Only to TLS on the same host, and only to our own endpoint: anything else is a login page, or not ours to trust.
  bool follow_redirect() {
    const auto next = redirect();
    if (!next || ++redirects_ > kMostRedirects) return false;
    if (next->scheme != "https" || next->host != url_.host || !next->path.ends_with(own_path())) return false;
    url_ = *next;
    url_.path.resize(url_.path.size() - own_path().size());
    target_ = url_.path + question_.target;
    return true;
  }

  void conclude(const Answer& answer) {
    if (retired()) return;
    retire();
    if (answer.status != 0 && remote_.url_.scheme == "http") remote_.url_ = url_;
    if (const auto callback = on_answer_.lock()) (*callback)(answer, question_.token);
    finish({stream::Reason::cancelled});
  }

  Remote& remote_;
  Question question_;
  std::weak_ptr<OnAnswer> on_answer_;
  kube::Url url_;
  std::string target_;
  // A plain URL is asked first with no credentials, so that they do not cross in the clear on their way to a redirect.
  bool scouting_;
  bool token_is_old_ = false;
  int redirects_ = 0;
  std::string accept_;
  http::Head answer_;
  std::string body_;
  bool complete_ = false;
  net::Timer next_{[this] {
    deadline_.stop();
    begin();
  }};
  net::Timer deadline_{
      [this] { conclude({explain_no_answer(url_, {stream::Reason::connect_timeout, "it gave no answer"})}); }};
};

std::shared_ptr<Remote::OnAnswer> Remote::ask(Question question, OnAnswer on_answer) {
  auto interest = std::make_shared<OnAnswer>(std::move(on_answer));
  net::spawn<Request>(*this, std::move(question), interest);
  return interest;
}

Remote::Answer Remote::await(Question question) {
  Answer result;
  const auto interest = ask(std::move(question), [&result](const Answer& answer, const std::string&) {
    result = {answer.failure, answer.status, answer.body};
    net::Loop::current().stop();
  });
  net::Loop::current().run();
  return result;
}

void Remote::with_token(OnToken on_token) {
  std::string token = login_.token.empty() ? commanded_token_ : login_.token;
  try {
    if (!login_.token_file.empty()) token = net::sole_line(net::read_file(login_.token_file), login_.token_file);
    if (token.empty() && awaiting_token_.empty()) {
      command_.emplace(
          std::vector<std::string>{"/bin/sh", "-c", login_.token_command}, std::vector<std::string>(), kCommandPatience,
          [this](const std::string& output, const std::string& failure) { on_command_exit(output, failure); });
    }
  } catch (const std::runtime_error& error) {
    return on_token({}, error.what());
  }
  token.empty() ? awaiting_token_.push_back(std::move(on_token)) : on_token(token, {});
}

void Remote::on_command_exit(const std::string& output, const std::string& failure) {
  std::string trouble = failure.empty() ? "" : "the token command failed: " + failure;
  try {
    if (failure.empty()) commanded_token_ = net::sole_line(output, "what the token command printed");
  } catch (const std::runtime_error& error) {
    trouble = error.what();
  }
  for (const OnToken& waiter : std::exchange(awaiting_token_, {})) waiter(commanded_token_, trouble);
}

std::shared_ptr<const client::Backend> Remote::backend_for(const kube::Url& url) {
  const auto backend = kube::backend_at(url, kube::proxy_from_environment(url));
  backend->hint = client::Protocol::http1;
  if (url.scheme != "https") return backend;
  if (!tls_) tls_ = std::make_shared<net::TlsClient>(net::TlsClient{kube::trust_in(login_.ca), url.host});
  backend->tls = tls_;
  return backend;
}

}  // namespace fairlead::tunnel
