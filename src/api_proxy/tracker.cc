#include "api_proxy/tracker.h"

#include "api_proxy/metadata.h"
#include "client/backend.h"
#include "kube/json_spans.h"
#include "net/diagnostics.h"

namespace fairlead::api_proxy {
namespace {

std::vector<Owner> owners_in(std::string_view metadata, const std::string& ns) {
  std::vector<Owner> owners;
  for (kube::JsonParts references(kube::json_member(metadata, "ownerReferences")); references.next();) {
    owners.push_back(Owner::from_json(references.value()));
    owners.back().ns = ns;
  }
  const std::string_view annotations = kube::json_member(metadata, "annotations");
  const std::string key = kube::json_text(kube::json_member(annotations, kOwnerAnnotation));
  const std::string type = kube::json_text(kube::json_member(annotations, kOwnerTypeAnnotation));
  if (key.empty() || type.empty()) return owners;
  const size_t dot = type.find('.');
  const size_t slash = key.find('/');
  owners.push_back({.api_version = dot == std::string::npos ? "" : type.substr(dot + 1) + '/',
                    .kind = type.substr(0, dot),
                    .name = key.substr(slash + 1),
                    .ns = slash == std::string::npos ? "" : key.substr(0, slash)});
  return owners;
}

// Of all that is not status or bookkeeping. Lists leave the type out.
size_t digest_of(std::string_view container, std::initializer_list<std::string_view> ignored, size_t digest) {
  for (kube::JsonParts parts(container); parts.next();) {
    if (std::ranges::any_of(ignored, [&](std::string_view name) { return parts.is(name); })) continue;
    digest = client::stable_hash(parts.value(), client::stable_hash(parts.name(), digest));
  }
  return digest;
}

}  // namespace

Tracker::Tracker(kube::ApiClient& api, Discovery& discovery, ApiPath place, const Listener& listener)
    : api_(api), discovery_(discovery), place_(std::move(place)), listener_(listener) {
  discover();
}

void Tracker::discover() {
  discovering_ = discovery_.refresh(place_.api_version, [this](const kube::Response& response) {
    if (!response.ok() && response.status != 404) {
      retry_.start(backoff_.next(response.retry_after));
      return on_failure(response);
    }
    const auto* resource = discovery_.find(place_.api_version, &Discovery::Resource::name, place_.resource);
    void_ = !resource || !resource->stored;
    if (void_) return settle();
    kind_ = resource->kind;
    watch_ = std::make_unique<kube::Watch>(
        api_, kube::Watch::Options{.path = place_.collection_in(place_.ns), .raw = true}, static_cast<Handler&>(*this));
  });
}

bool Tracker::has_object_of(const std::function<bool(const Owner&)>& is_known) const {
  return std::ranges::any_of(records_,
                             [&](const auto& entry) { return std::ranges::any_of(entry.second.owners, is_known); });
}

void Tracker::on_listing() {
  for (auto& [uid, record] : records_) record.seen = false;
}

void Tracker::on_listed() {
  for (auto at = records_.begin(); at != records_.end();) {
    if (listed_ && !at->second.seen) report("DELETED", at->second);
    at = at->second.seen ? std::next(at) : records_.erase(at);
  }
  listed_ = true;
  settle();
}

void Tracker::on_json(std::string_view json, bool deleted) {
  const std::string_view metadata = kube::json_member(json, "metadata");
  Record now{Owner::from_json(metadata)};
  now.object.api_version = place_.api_version;
  now.object.kind = kind_;
  now.owners = owners_in(metadata, now.object.ns);
  auto before = records_.extract(now.object.uid);
  if (!before && now.owners.empty()) return;
  now.version = kube::json_text(kube::json_member(metadata, "resourceVersion"));
  // A Deployment hands our own annotation on to its ReplicaSets, which must not cause the next touch.
  now.digest = digest_of(kube::json_member(metadata, "annotations"), {kTouchedAnnotation}, 0);
  now.digest = digest_of(metadata, {"resourceVersion", "managedFields", "annotations"}, now.digest);
  now.digest = digest_of(json, {"apiVersion", "kind", "metadata", "status"}, now.digest);
  if (!deleted && !now.owners.empty()) records_.emplace(now.object.uid, now);
  if (!listed_ || (before && !deleted && before.mapped().version == now.version)) return;
  if (!before) return report(deleted ? "DELETED" : "ADDED", now);
  // An owner that has just lost the object wants to know, too.
  for (const Owner& former : before.mapped().owners) {
    if (!std::ranges::contains(now.owners, former)) now.owners.push_back(former);
  }
  report(deleted ? "DELETED" : "MODIFIED", now, !deleted && before.mapped().digest == now.digest);
}

void Tracker::report(std::string_view type, const Record& record, bool status_only) const {
  listener_.on_change({type, status_only, record.object, record.owners});
}

void Tracker::on_failure(const kube::Response& response) {
  not_served_ = response.status == 404;
  if (!std::exchange(complained_, true)) {
    net::say("changes in " + place_.collection_in(place_.ns) + " cannot be reported: " + response.describe());
  }
  settle();
}

void Tracker::settle() {
  if (!std::exchange(settled_, true)) listener_.on_settled();
}

}  // namespace fairlead::api_proxy
