#include "policy/password_checker.h"

#include <uv.h>

#include <unordered_set>

#include "net/ascii.h"
#include "net/digest.h"
#include "policy/passwords.h"

namespace fairlead::policy {
namespace {

constexpr size_t kMostPasswordsRemembered = 4096;

std::string fingerprint(const std::string& password, const std::string& hash) {
  return net::digest("SHA256", hash + '\0' + password);
}

}  // namespace

struct PasswordChecker::State {
  std::unordered_set<std::string> verified;
  std::map<std::string, net::List<Waiter>> waiting;  // by tenant
  bool busy = false;
};

struct PasswordChecker::Job {
  // Tenants take turns, so that guesses at one's routes do not hold up the logins of all.
  static void start_next(const std::shared_ptr<State>& state, const std::string& last_tenant) {
    if (state->busy) return;
    std::erase_if(state->waiting, [](const auto& entry) { return entry.second.empty(); });
    if (state->waiting.empty()) return;
    auto queue = state->waiting.upper_bound(last_tenant);
    if (queue == state->waiting.end()) queue = state->waiting.begin();
    const Waiter& next = queue->second.front();
    auto* job = new Job{{}, state, next.password_, next.hash_, queue->first};
    job->request.data = job;
    state->busy = true;
    uv_queue_work(net::Loop::current().uv(), &job->request, work, finish);
  }

  static void work(uv_work_t* request) {
    Job& job = *static_cast<Job*>(request->data);
    job.matches = password_matches(job.password, job.hash);
  }

  static void finish(uv_work_t* request, int) {
    const std::unique_ptr<Job> job(static_cast<Job*>(request->data));
    State& state = *job->state;
    state.busy = false;
    if (state.verified.size() >= kMostPasswordsRemembered) state.verified.clear();
    if (job->matches) state.verified.insert(fingerprint(job->password, job->hash));

    net::List<Waiter> answered;
    state.waiting[job->tenant].remove_and_dispose_if(
        [&](const Waiter& each) { return each.hash_ == job->hash && each.password_ == job->password; },
        [&](Waiter* each) { answered.push_back(*each); });
    while (!answered.empty()) {
      Waiter& waiter = answered.front();
      answered.pop_front();
      waiter.on_password_checked(job->matches);
    }
    start_next(job->state, job->tenant);
  }

  uv_work_t request;
  std::shared_ptr<State> state;
  std::string password;
  std::string hash;
  std::string tenant;
  bool matches = false;
};

PasswordChecker::PasswordChecker() : state_(std::make_shared<State>()) {}

void PasswordChecker::check(const BasicAuth& rule, const Facts& facts, Waiter& waiter) {
  const auto credentials = facts.basic_credentials();
  if (!credentials) return waiter.on_password_checked(false);
  std::string_view password = *credentials;
  const auto user = rule.hashes.find(net::take_until(password, ':'));
  if (user == rule.hashes.end()) return waiter.on_password_checked(false);

  waiter.password_ = password;
  waiter.hash_ = user->second;
  const bool is_quick = waiter.hash_.starts_with('{');
  if (is_quick) return waiter.on_password_checked(password_matches(waiter.password_, waiter.hash_));
  if (state_->verified.contains(fingerprint(waiter.password_, waiter.hash_))) return waiter.on_password_checked(true);
  state_->waiting[rule.tenant].push_back(waiter);
  Job::start_next(state_, {});
}

}  // namespace fairlead::policy
