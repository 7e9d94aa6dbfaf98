#include "jump/self_removal.h"

#include <format>

#include "kube/json_spans.h"
#include "kube/resource.h"

namespace fairlead::jump {
namespace {

// From the answer to its deletion, with its address and node port. Empty if that is only a Status.
std::string service_to_apply(std::string_view deleted) {
  const std::string_view spec = kube::json_member(deleted, "spec");
  if (spec.empty()) return {};
  std::string metadata;
  for (const std::string_view name : {"name", "labels", "annotations", "ownerReferences"}) {
    const std::string_view value = kube::json_member(kube::json_member(deleted, "metadata"), name);
    if (!value.empty()) metadata = kube::with_json_member(metadata, name, value);
  }
  return std::format(R"({{"apiVersion":"v1","kind":"Service","metadata":{},"spec":{}}})", metadata, spec);
}

}  // namespace

SelfRemoval::SelfRemoval(kube::ApiClient& api, Pods& pods, const Options& options, std::function<void()> on_removed)
    : api_(api), pods_(pods), options_(options), on_removed_(std::move(on_removed)) {}

void SelfRemoval::reconsider(bool in_use) {
  const net::Time now = net::Loop::current().now();
  if (counting_since_) counted_ += now - *counting_since_;
  if (!pods_.empty()) counted_ = {};
  counting_since_ = pods_.empty() && pods_.in_contact() ? std::optional(now) : std::nullopt;
  in_use_ = in_use;
  if (writing_) return;
  if (is_needed() && !deleted_service_.empty()) {
    next_attempt_.stop();
    restore_service();
  } else if (!counting_since_ || in_use) {
    next_attempt_.stop();
    request_.reset();
  } else if (!request_ && !next_attempt_.running()) {
    next_attempt_.start(std::max(options_.unused_for - counted_, net::Duration()));
  }
}

// Every attempt begins with a fresh list, since a watch can fall behind without a sign.
void SelfRemoval::attempt() {
  if (is_needed()) return reconsider(in_use_);
  request_ = pods_.confirm_empty([this](const std::string& doubt) {
    if (!doubt.empty()) return try_again(doubt);
    // The answer to the deletion itself may be lost, so the Service is taken from a dry run, which needs no other
    // right.
    request_ = api_.send({own_path("services") + "?dryRun=All", "DELETE"}, [this](const kube::Response& response) {
      if (!response.ok() && response.status != 404) return retry_deleting("services", response);
      if (response.ok()) deleted_service_ = service_to_apply(response.body);
      remove("services", [this] { go_on_to_pod(); });
    });
  });
}

void SelfRemoval::go_on_to_pod() {
  if (!is_needed()) return remove("pods", [this] { on_removed_(); });
  request_.reset();
  reconsider(in_use_);
}

std::string SelfRemoval::own_path(std::string_view plural) const {
  return kube::Resource{"", plural}.path(options_.ns) + '/' + options_.own_name;
}

void SelfRemoval::remove(std::string_view plural, std::function<void()> then) {
  writing_ = true;
  request_ = api_.send({own_path(plural), "DELETE"}, [this, plural, then = std::move(then)](const auto& response) {
    writing_ = false;
    if (!response.ok() && response.status != 404) return retry_deleting(plural, response);
    if (response.ok()) {
      net::say(std::format("deleted {}/{}, since no pod matches {}", plural, options_.own_name, options_.selector));
    }
    then();
  });
}

void SelfRemoval::retry_deleting(std::string_view plural, const kube::Response& response) {
  try_again(std::format("cannot delete {}/{}: {}", plural, options_.own_name, response.describe()));
}

// By server-side apply, since only then can the right to create be given for one name.
void SelfRemoval::restore_service() {
  kube::Request apply{own_path("services") + "?fieldManager=fairlead", "PATCH", deleted_service_,
                      "application/apply-patch+yaml"};
  writing_ = true;
  request_ = api_.send(std::move(apply), [this](const kube::Response& response) {
    writing_ = false;
    // A conflict means that somebody has made another.
    if (!response.ok() && response.status != 409) {
      return try_again(std::format("cannot put services/{} back: {}", options_.own_name, response.describe()));
    }
    net::say(std::format("services/{} is back, since the jump host is needed again", options_.own_name));
    deleted_service_.clear();
    request_.reset();
    reconsider(in_use_);
  });
}

void SelfRemoval::try_again(const std::string& reason) {
  problems_.set("removal", {{"not removing the jump host yet", reason}});
  next_attempt_.start(std::min(backoff_.next(), options_.pods_stale_after));
  request_.reset();
}

}  // namespace fairlead::jump
