#include "policy/password_checker.h"

#include <unordered_set>

#include "net/ascii.h"
#include "net/digest.h"
#include "policy/background.h"
#include "policy/passwords.h"

namespace fairlead::policy {
namespace {

constexpr size_t kMostPasswordsRemembered = 65'536;

std::string fingerprint(const std::string& password, const std::string& hash) {
  return net::digest("SHA256", hash + '\0' + password);
}

}  // namespace

struct PasswordChecker::State : std::enable_shared_from_this<State> {
  struct Job {
    std::string password;
    std::string hash;
    std::string tenant;
  };

  // Tenants take turns, so that guesses at one's routes do not hold up the logins of all.
  void start_next(const std::string& last_tenant) {
    if (busy) return;
    std::erase_if(waiting, [](const auto& entry) { return entry.second.empty(); });
    if (waiting.empty()) return;
    auto queue = waiting.upper_bound(last_tenant);
    if (queue == waiting.end()) queue = waiting.begin();
    const Waiter& next = queue->second.front();
    busy = true;
    hasher.run([job = Job{next.password_, next.user_->second, queue->first}, self = weak_from_this(),
                &loop = net::Loop::current()] {
      loop.post([job, self, matches = password_matches(job.password, job.hash)] {
        if (const auto state = self.lock()) state->finish(job, matches);
      });
    });
  }

  void finish(const Job& job, bool matches) {
    busy = false;
    if (verified.size() >= kMostPasswordsRemembered) verified.clear();
    if (matches) verified.insert(fingerprint(job.password, job.hash));

    net::List<Waiter> answered;
    waiting[job.tenant].remove_and_dispose_if(
        [&](const Waiter& each) { return each.user_->second == job.hash && each.password_ == job.password; },
        [&](Waiter* each) { answered.push_back(*each); });
    while (!answered.empty()) {
      Waiter& waiter = answered.front();
      answered.pop_front();
      waiter.conclude(matches);
    }
    start_next(job.tenant);
  }

  std::unordered_set<std::string> verified;
  std::map<std::string, net::List<Waiter>> waiting;  // by tenant
  bool busy = false;
  Background hasher;
};

PasswordChecker::PasswordChecker() : state_(std::make_shared<State>()) {}

void PasswordChecker::check(const BasicAuth& rule, const Facts& facts, Waiter& waiter) {
  const auto credentials = facts.basic_credentials();
  if (!credentials) return waiter.conclude(false);
  std::string_view password = *credentials;
  const auto user = rule.hashes.find(net::take_until(password, ':'));
  if (user == rule.hashes.end()) return waiter.conclude(false);

  waiter.password_ = password;
  waiter.user_ = &*user;
  const std::string& hash = user->second;
  const bool is_quick = hash.starts_with('{');
  if (is_quick) return waiter.conclude(password_matches(waiter.password_, hash));
  if (state_->verified.contains(fingerprint(waiter.password_, hash))) return waiter.conclude(true);
  state_->waiting[rule.tenant].push_back(waiter);
  state_->start_next({});
}

}  // namespace fairlead::policy
