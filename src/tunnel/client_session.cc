#include "tunnel/client_session.h"

#include <format>

#include "http/escapes.h"
#include "http/validator.h"
#include "net/diagnostics.h"

namespace fairlead::tunnel {
namespace {

constexpr int kMostFalseStarts = 3;
constexpr auto kResumePatience = std::chrono::seconds(10);
constexpr auto kQuietOutage = std::chrono::seconds(5);

}  // namespace

std::string query_for(const Wish& wish) {
  return std::format("?target={}&namespace={}&port={}", http::escape_component(wish.target),
                     http::escape_component(wish.ns), wish.port);
}

ClientSession::ClientSession(Remote& remote, const Wish& wish, std::function<void(const std::string&)> on_done)
    : Session(http::WebSocketRole::client), remote_(remote), query_(query_for(wish)), on_done_(std::move(on_done)) {
  dial();
}

void ClientSession::dial() {
  if (retired()) return;
  Remote::Question question{std::string(kTunnelPath), true, ticket_, token_};
  if (ticket_.empty()) {
    question.target += query_;
  } else {
    question.patience = kResumePatience;
  }
  asking_ =
      remote_.ask(std::move(question), [this](const auto& answer, const auto& token) { on_answer(answer, token); });
}

void ClientSession::on_answer(const Remote::Answer& answer, const std::string& token) {
  if (answer.join) {
    token_ = token;
    answer.join(attach());
    return greet();
  }
  // Whatever else answers, such as a hotel's portal, the path may yet mend.
  const bool is_final = answer.status / 100 == 4 && answer.status != 426 && answer.status != 429;
  if (ticket_.empty()) return abandon(answer.failure);
  if (is_final)
    return abandon(answer.status == 401 ? "the stream cannot be resumed: " + answer.failure : answer.failure);
  on_detached(answer.failure);
}

void ClientSession::on_greeted(std::string_view ticket) {
  if (ticket_.empty() && (ticket.empty() || !http::is_field_value(ticket))) {
    return abandon("the tunnel protocol was broken: there is no ticket");
  }
  if (ticket_.empty()) ticket_ = ticket;
  if (std::exchange(warned_, false)) net::say("reconnected");
  lost_at_.reset();
  backoff_.reset();
}

// Before the first hello no byte has passed either way, so a new stream is as good as the old.
void ClientSession::on_detached(const std::string& why) {
  if (ticket_.empty() && ++false_starts_ > kMostFalseStarts) return abandon("the tunnel closed as it opened: " + why);
  const net::Time now = net::Loop::current().now();
  if (!lost_at_) {
    lost_at_ = now;
    return retry_.start({});
  }
  if (now - *lost_at_ > kResumeTimeout) return abandon("gave up after 10 minutes: " + why);
  if (now - *lost_at_ > kQuietOutage && !std::exchange(warned_, true))
    net::say("reconnecting for up to 10 minutes: " + why);
  retry_.start(backoff_.next());
}

void ClientSession::on_finished(const std::string& failure) {
  asking_.reset();
  on_done_(failure);
}

}  // namespace fairlead::tunnel
