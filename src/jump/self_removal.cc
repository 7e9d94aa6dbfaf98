#include "jump/self_removal.h"

#include <fmt/format.h>

#include "kube/resource.h"

namespace fairlead::jump {

SelfRemoval::SelfRemoval(kube::ApiClient& api, Pods& pods, const Options& options, std::function<void()> on_removed)
    : api_(api), pods_(pods), options_(options), on_removed_(std::move(on_removed)) {}

void SelfRemoval::reconsider(bool in_use) {
  const net::Time now = net::Loop::current().now();
  if (counting_since_) counted_ += now - *counting_since_;
  if (!pods_.empty()) counted_ = {};
  counting_since_ = pods_.empty() && pods_.in_contact() ? std::optional(now) : std::nullopt;
  if (!counting_since_ || in_use) {
    next_attempt_.stop();
    request_.reset();
  } else if (!request_ && !next_attempt_.running()) {
    next_attempt_.start(std::max(options_.unused_for - counted_, net::Duration()));
  }
}

// Every attempt begins with a fresh list, since a watch can fall behind without a sign.
void SelfRemoval::attempt() {
  request_ = pods_.confirm_empty([this](const std::string& doubt) {
    if (!doubt.empty()) return try_again(doubt);
    remove("services", [this] { remove("pods", on_removed_); });
  });
}

void SelfRemoval::remove(std::string_view plural, std::function<void()> then) {
  const std::string name = fmt::format("{}/{}", plural, options_.own_name);
  const auto on_response = [this, name, then = std::move(then)](const kube::Response& response) {
    if (!response.ok() && response.status != 404) {
      return try_again(fmt::format("cannot delete {}: {}", name, response.describe()));
    }
    if (response.ok()) net::say(fmt::format("deleted {}, since no pod matches {}", name, options_.selector));
    then();
  };
  request_ = api_.send({kube::Resource{"", plural}.path(options_.ns) + '/' + options_.own_name, "DELETE"}, on_response);
}

void SelfRemoval::try_again(const std::string& reason) {
  problems_.set("removal", {{"not removing the jump host yet", reason}});
  next_attempt_.start(std::min(backoff_.next(), options_.pods_stale_after));
  request_.reset();
}

}  // namespace fairlead::jump
