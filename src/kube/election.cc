#include "kube/election.h"

#include <format>
#include <nlohmann/json.hpp>

#include "kube/backoff.h"
#include "kube/resource.h"
#include "kube/timestamp.h"
#include "net/number.h"
#include "net/random.h"

namespace fairlead::kube {
namespace {

constexpr Resource kLeases{"coordination.k8s.io", "leases"};
constexpr int kLeaseSeconds = 15;
// A leader that cannot renew stops well before another may begin.
constexpr auto kLeadWithoutRenewal = std::chrono::seconds(10);
constexpr auto kRound = std::chrono::seconds(2);
constexpr auto kPatienceToRelease = std::chrono::seconds(2);
constexpr auto kSubject = "lease";

std::string make_identity() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return std::format("{}_{:08x}", host.data(), static_cast<uint32_t>(net::random_bits()));
}

std::string new_lease(const Key& key) {
  return std::format(R"({{"apiVersion":"coordination.k8s.io/v1","kind":"Lease","metadata":{{"name":"{}"}}}})",
                     key.name.view());
}

// The metadata goes back as it came: its labels may say who is to delete the Lease.
std::string with_spec(const std::string& lease, const nlohmann::json& spec) {
  auto object = nlohmann::json::parse(lease, nullptr, false);
  object.merge_patch({{"spec", spec}});
  return object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

Election::Election(ApiClient& api, Key lease, ProblemLog& log, std::function<void()> on_elected)
    : api_(api), lease_(std::move(lease)), log_(log), on_elected_(std::move(on_elected)), identity_(make_identity()) {
  read();
}

void Election::send(Request request, ApiClient::OnResponse on_response) {
  request.patience = kLeadWithoutRenewal;
  ticket_ = api_.send(std::move(request), std::move(on_response));
}

void Election::read() {
  send({kLeases.path(lease_)}, [this](const Response& response) { on_read(response); });
}

void Election::on_read(const Response& response) {
  if (response.status == 404) return write("", {});
  if (!response.ok()) return rest_after(response);
  const Node lease = parse_json(response.body);
  const Node& spec = lease["spec"];
  const std::string& holder = spec["holderIdentity"].text;
  if (holder.empty() || holder == identity_) return write(response.body, lease);
  leading_until_ = {};
  may_hold_ = false;
  const net::Time now = net::Loop::current().now();
  if (const std::string record = holder + spec["renewTime"].text; std::exchange(seen_, record) != record)
    seen_since_ = now;
  const std::chrono::seconds duration(
      net::parse_number<int>(spec["leaseDurationSeconds"].text).value_or(kLeaseSeconds));
  now - seen_since_ >= duration ? write(response.body, lease) : rest_after(response);
}

// The version makes the write fail if another replica was quicker.
void Election::write(const std::string& stored, const Node& lease) {
  const Node& spec = lease["spec"];
  const bool ours = spec["holderIdentity"].text == identity_;
  const std::string now = timestamp_now();
  const int64_t transitions =
      net::parse_number<int>(spec["leaseTransitions"].text).value_or(0) + int64_t{!ours && !lease.is_null()};
  const std::string body =
      with_spec(lease.is_null() ? new_lease(lease_) : stored,
                {{"holderIdentity", identity_},
                 {"leaseDurationSeconds", kLeaseSeconds},
                 {"acquireTime", ours && !spec["acquireTime"].is_null() ? spec["acquireTime"].text : now},
                 {"renewTime", now},
                 {"leaseTransitions", transitions}});
  may_hold_ = true;
  send(lease.is_null() ? Request{kLeases.path(lease_.ns), "POST", body} : Request{kLeases.path(lease_), "PUT", body},
       [this, sent = net::Loop::current().now()](const Response& response) { on_written(response, sent); });
}

void Election::on_written(const Response& response, net::Time sent) {
  rest_after(response);
  if (!response.ok()) return;
  const bool was_leading = leading();
  leading_until_ = sent + kLeadWithoutRenewal;
  if (was_leading) return;
  log_.say(std::format("cluster: holding the Lease {} as {}, so this replica writes status and Events", lease_.text(),
                       identity_));
  on_elected_();
}

void Election::resign(std::function<void()> done) {
  on_resigned_ = std::move(done);
  leading_until_ = {};
  next_round_.stop();
  if (!may_hold_) return finish_resigning();
  release_deadline_.start(kPatienceToRelease);
  release();
}

void Election::release() {
  send({kLeases.path(lease_)}, [this](const Response& lease) {
    if (!lease.ok() || parse_json(lease.body)["spec"]["holderIdentity"].text != identity_) return finish_resigning();
    send({kLeases.path(lease_), "PUT", with_spec(lease.body, {{"holderIdentity", ""}})},
         [this](const Response& response) { response.status == 409 ? release() : finish_resigning(); });
  });
}

void Election::finish_resigning() {
  ticket_.reset();
  release_deadline_.stop();
  on_resigned_();
}

void Election::rest_after(const Response& response) {
  if (response.ok()) log_.clear(kSubject);
  // An outage has its line from the watches.
  if (response.status / 100 == 4 && response.status != 401 && response.status != 409 && response.status != 429) {
    const std::string cause = response.status == 403
                                  ? "it is forbidden; grant get, create and update on leases.coordination.k8s.io there"
                                  : response.describe();
    log_.set_once(kSubject, {"cluster", std::format("no status or Events are written without the Lease {}: {}",
                                                    lease_.text(), cause)});
  }
  next_round_.start(jittered(kRound));
}

}  // namespace fairlead::kube
