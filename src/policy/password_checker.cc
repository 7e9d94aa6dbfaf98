#include "policy/password_checker.h"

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

bool RightPasswords::contains(const std::string& password, const std::string& hash) const {
  return fingerprints_.contains(fingerprint(password, hash));
}

void RightPasswords::add(const std::string& password, const std::string& hash) {
  if (fingerprints_.size() >= kMostPasswordsRemembered) fingerprints_.clear();
  fingerprints_.insert(fingerprint(password, hash));
}

struct PasswordChecker::State : std::enable_shared_from_this<State> {
  struct Job {
    std::string password;
    std::string hash;
    std::string tenant;
    net::Address client;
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
    hasher.run([job = Job{next.password_, next.user_->second, queue->first, next.client_}, self = weak_from_this(),
                &loop = net::Loop::current()] {
      loop.post([job, self, matches = password_matches(job.password, job.hash)] {
        if (const auto state = self.lock()) state->finish(job, matches);
      });
    });
  }

  void finish(const Job& job, bool matches) {
    if (matches) verified.add(job.password, job.hash);

    // The client has had its turn, so its other requests go to the back. Just ahead of them go those of its IPv6 /64,
    // or it would have a turn for each address that it can make up.
    net::List<Waiter> answered;
    net::List<Waiter> neighbours;
    net::List<Waiter> own;
    const net::Address holder = job.client.holder();
    const auto is_answered = [&](const Waiter& each) {
      return each.password_ == job.password && each.user_->second == job.hash;
    };
    net::List<Waiter>& queue = waiting[job.tenant];
    queue.remove_and_dispose_if(
        [&](const Waiter& each) { return is_answered(each) || each.client_.holder() == holder; },
        [&](Waiter* each) {
          (is_answered(*each) ? answered : each->client_ == job.client ? own : neighbours).push_back(*each);
        });
    queue.splice(queue.end(), neighbours);
    queue.splice(queue.end(), own);
    while (!answered.empty()) {
      Waiter& waiter = answered.front();
      answered.pop_front();
      waiter.conclude(matches);
    }
    busy = false;
    start_next(job.tenant);
  }

  RightPasswords verified;
  std::map<std::string, net::List<Waiter>> waiting;  // by tenant
  bool busy = false;
  Background hasher;
};

PasswordChecker::PasswordChecker() : state_(std::make_shared<State>()) {}

void PasswordChecker::check(const BasicAuth& rule, const Facts& facts, Waiter& waiter) {
  const auto login = facts.login();
  if (!login) return waiter.conclude(false);
  const auto user = rule.hashes->find(login->user);
  if (user == rule.hashes->end()) return waiter.conclude(false);

  waiter.password_ = login->password;
  waiter.user_ = &*user;
  const std::string& hash = user->second;
  const bool is_quick = hash.starts_with('{');
  if (is_quick) return waiter.conclude(password_matches(waiter.password_, hash));
  if (state_->verified.contains(waiter.password_, hash)) return waiter.conclude(true);
  waiter.client_ = {facts.client.ip};
  state_->waiting[rule.tenant].push_back(waiter);
  state_->start_next({});
}

}  // namespace fairlead::policy
