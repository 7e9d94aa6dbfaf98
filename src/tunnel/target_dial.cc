#include "tunnel/target_dial.h"

#include <atomic>
#include <format>

#include "tunnel/outbound.h"
#include "tunnel/port_forward.h"

namespace fairlead::tunnel {
namespace {

// A port-forward cannot pass EOF on, so it is worth a wait to dial the pod. Only where pods have been found to be out
// of reach, as behind a NetworkPolicy, is that wait cut short.
constexpr auto kPatienceOutOfReach = std::chrono::milliseconds(500);
std::atomic<bool> pods_out_of_reach = false;

}  // namespace

void TargetDial::start() {
  deadline_.start(std::chrono::seconds(20));
  if (!grant_.direct) return ask_api_server();
  link(*this, net::spawn<Outbound>(client_, grant_.direct).front());
  if (grant_.api) impatience_.start(kPatienceOutOfReach);
  http::Head request;
  request.method = "CONNECT";
  peer().write_head(request, true);
}

void TargetDial::skip_if_out_of_reach() {
  if (retired() || by_port_forward_ || !pods_out_of_reach) return;
  close({stream::Reason::cancelled});
  direct_failure_ = "the connect timed out";
  ask_api_server();
}

void TargetDial::ask_api_server() {
  if (!grant_.api) return fail("not tried");
  by_port_forward_ = true;
  link(*this, net::spawn<Outbound>(client_, grant_.api->backend).front());
  http::Head request = port_forward_request(grant_);
  peer().write_head(request, true);
}

void TargetDial::write_head(http::Head& head, bool) {
  status_ = head.status;
  if (grant_.api && !by_port_forward_) pods_out_of_reach = false;
  if (status_ == 101) conclude(nullptr);
}

void TargetDial::on_closed(const stream::Ending& ending) {
  if (by_port_forward_) return fail(kube::Response{status_, body_, ending.detail}.describe());
  if (grant_.api && ending.reason == stream::Reason::connect_timeout) pods_out_of_reach = true;
  direct_failure_ = ending.detail.empty() ? std::string(stream::facts_of(ending.reason).name) : ending.detail;
  ask_api_server();
}

void TargetDial::fail(const std::string& cause) {
  const std::string otherwise = std::format("the gateway cannot reach {}; its log says why", grant_.place());
  Refusal refusal{502, grant_.explain_if_refused(direct_failure_).value_or(otherwise), direct_failure_};
  if (!grant_.ns.empty()) refusal.detail = std::format("direct: {}; port-forward: {}", direct_failure_, cause);
  conclude(&refusal);
}

void TargetDial::conclude(const Refusal* refusal) {
  if (retired()) return;
  if (const auto callback = on_outcome_.lock()) (*callback)(*this, refusal);
  finish({stream::Reason::cancelled});
}

void TargetDial::join(stream::Stream& user) { hand_over(by_port_forward_ ? adapt_port_forward(user) : user); }

}  // namespace fairlead::tunnel
