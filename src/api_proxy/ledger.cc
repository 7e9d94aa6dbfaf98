#include "api_proxy/ledger.h"

#include "api_proxy/metadata.h"
#include "http/escapes.h"
#include "kube/json_spans.h"
#include "net/number.h"

namespace fairlead::api_proxy {
namespace {

// Most deletions are reported within this, and then need no probe.
constexpr auto kReviewInterval = std::chrono::milliseconds(25);
constexpr auto kPatienceForProof = std::chrono::seconds(3);
constexpr size_t kDeletionsRemembered = 64;

}  // namespace

uint64_t version_number(std::string_view resource_version) {
  return net::parse_number<uint64_t>(resource_version).value_or(0);
}

void Ledger::enter(Id id, const std::string& ns, const std::string& name) {
  writes_.emplace(id, Write{ns, name, net::Loop::current().now()});
  if (!review_.running()) review_.start(kReviewInterval);
}

void Ledger::explain(Id id, const Evidence& evidence) {
  const auto found = writes_.find(id);
  if (found == writes_.end()) return;
  Write& write = found->second;
  if (write.name.empty()) write.name = evidence.name;
  write.evidence = evidence;
  if (evidence.nothing_written || (evidence.version != 0 && evidence.version <= position_) ||
      std::ranges::contains(lately_deleted_, evidence.deleted_uid)) {
    writes_.erase(found);
  }
}

bool Ledger::blocks(std::string_view ns, std::string_view name) const {
  const auto overlap = [](std::string_view a, std::string_view b) { return a.empty() || b.empty() || a == b; };
  return std::ranges::any_of(
      writes_, [&](const auto& entry) { return overlap(entry.second.ns, ns) && overlap(entry.second.name, name); });
}

void Ledger::on_progress(uint64_t version) {
  position_ = version;
  std::erase_if(writes_, [version](const auto& entry) {
    const auto& evidence = entry.second.evidence;
    return evidence && evidence->version != 0 && evidence->version <= version;
  });
}

void Ledger::on_deleted(std::string uid) {
  if (uid.empty()) return;
  std::erase_if(writes_, [&uid](const auto& entry) {
    const auto& evidence = entry.second.evidence;
    return evidence && evidence->deleted_uid == uid;
  });
  lately_deleted_.push_back(std::move(uid));
  if (lately_deleted_.size() > kDeletionsRemembered) lately_deleted_.pop_front();
}

void Ledger::on_listing() {
  writes_.clear();
  lately_deleted_.clear();
  position_ = 0;
}

// A long list does not wear the patience out, or steady writes would restart it for ever.
void Ledger::review() {
  const net::Time now = net::Loop::current().now();
  for (auto& [id, write] : writes_) {
    if (position_ == 0) write.entered = now;
    if (now - write.entered > kPatienceForProof) return on_stuck_();
    if (write.evidence && write.evidence->version == 0 && !write.probe) probe(id, write);
  }
  if (!writes_.empty()) review_.start(kReviewInterval);
}

// A list, since its answer has a version even if the object is gone.
void Ledger::probe(Id id, Write& write) {
  kube::Request request{collection_.collection_in(write.ns)};
  request.target +=
      write.name.empty() ? "?limit=1" : "?fieldSelector=metadata.name%3D" + http::escape_component(write.name);
  request.accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
  write.probe = api_.send(std::move(request), [this, id, &write](const kube::Response& response) {
    if (!response.ok() || !write.evidence) return;
    kube::JsonParts items(kube::json_member(response.body, "items"));
    const bool exists = !write.name.empty() && items.next();
    Evidence evidence = *write.evidence;
    evidence.version = version_number(json_metadata(exists ? items.value() : response.body).version);
    explain(id, evidence);
  });
}

}  // namespace fairlead::api_proxy
