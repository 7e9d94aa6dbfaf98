#include "tunnel/login_limiter.h"

#include <algorithm>

namespace fairlead::tunnel {
namespace {

constexpr int kFreeFailures = 20;
constexpr auto kPenalty = std::chrono::seconds(3);
constexpr size_t kMostTracked = 16384;

}  // namespace

LoginLimiter::Suspicion::Suspicion(LoginLimiter& limiter, const net::Address& client, const std::string& digest,
                                   net::Time now)
    : limiter_(limiter),
      guess_(client.holder(), digest),
      charged_(!limiter.proven_.contains(guess_) && limiter.suspected_.insert(guess_).second) {
  if (charged_) limiter.note_failure(client, digest, now);
}

LoginLimiter::Suspicion::~Suspicion() {
  if (charged_) limiter_.suspected_.erase(guess_);
}

void LoginLimiter::Suspicion::lift() {
  const auto record = limiter_.forgiven_at_.find(guess_.first);
  if (charged_ && record != limiter_.forgiven_at_.end()) record->second -= kPenalty;
}

bool LoginLimiter::may_try(const net::Address& client, const std::string& digest, net::Time now) const {
  const auto record = forgiven_at_.find(client.holder());
  return record == forgiven_at_.end() || record->second - now <= (kFreeFailures - 1) * kPenalty ||
         proven_.contains({record->first, digest}) || suspected_.contains({record->first, digest});
}

void LoginLimiter::note_failure(const net::Address& client, const std::string& digest, net::Time now) {
  if (proven_.contains({client.holder(), digest})) return;  // no guess, and its successor must be heard
  if (forgiven_at_.size() >= kMostTracked) {
    std::erase_if(forgiven_at_,
                  [now](const auto& record) { return record.second - now < kFreeFailures / 2 * kPenalty; });
    if (forgiven_at_.size() >= kMostTracked / 2) forgiven_at_.clear();
  }
  net::Time& forgiven = forgiven_at_[client.holder()];
  forgiven = std::min(std::max(forgiven, now) + kPenalty, now + kFreeFailures * kPenalty);
}

void LoginLimiter::note_success(const net::Address& client, const std::string& digest) {
  if (proven_.size() >= kMostTracked) proven_.clear();
  proven_.emplace(client.holder(), digest);
}

}  // namespace fairlead::tunnel
