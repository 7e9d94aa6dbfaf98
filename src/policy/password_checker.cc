#include "policy/password_checker.h"

#include <uv.h>

#include <unordered_set>

#include "net/ascii.h"
#include "net/digest.h"
#include "policy/passwords.h"

namespace fairlead::policy {
namespace {

constexpr size_t kMostRemembered = 4096;

std::string fingerprint(const std::string& password, const std::string& hash) {
  return net::digest("SHA256", hash + '\0' + password);
}

}  // namespace

struct PasswordChecker::State {
  std::unordered_set<std::string> verified;
  net::List<Waiter> waiting;
  bool busy = false;
};

struct PasswordChecker::Job {
  // Prefers another realm than the last, so that guesses at one route do not hold up the logins of all.
  static void start_next(const std::shared_ptr<State>& state, const void* last_realm) {
    if (state->busy || state->waiting.empty()) return;
    const auto other =
        std::ranges::find_if(state->waiting, [&](const Waiter& each) { return each.realm_ != last_realm; });
    const Waiter& next = other == state->waiting.end() ? state->waiting.front() : *other;
    auto* job = new Job{{}, state, next.password_, next.hash_, next.realm_};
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
    if (state.verified.size() >= kMostRemembered) state.verified.clear();
    if (job->matches) state.verified.insert(fingerprint(job->password, job->hash));

    net::List<Waiter> answered;
    state.waiting.remove_and_dispose_if(
        [&](const Waiter& each) { return each.hash_ == job->hash && each.password_ == job->password; },
        [&](Waiter* each) { answered.push_back(*each); });
    while (!answered.empty()) {
      Waiter& waiter = answered.front();
      answered.pop_front();
      waiter.on_password_checked(job->matches);
    }
    start_next(job->state, job->realm);
  }

  uv_work_t request;
  std::shared_ptr<State> state;
  std::string password;
  std::string hash;
  const void* realm;
  bool matches = false;
};

PasswordChecker::PasswordChecker() : state_(std::make_shared<State>()) {}

void PasswordChecker::check(const BasicAuth& rule, const http::Head& request, Waiter& waiter) {
  const std::string_view field = request.find("authorization").value_or("");
  const auto credentials =
      net::starts_with_nocase(field, "basic ") ? net::base64_decode(net::trim(field.substr(6))) : std::nullopt;
  if (!credentials || !net::contains(*credentials, ":")) return waiter.on_password_checked(false);
  std::string_view password = *credentials;
  const auto user = rule.hashes.find(net::take_until(password, ':'));
  if (user == rule.hashes.end()) return waiter.on_password_checked(false);

  waiter.password_ = password;
  waiter.hash_ = user->second;
  waiter.realm_ = &rule;
  if (state_->verified.contains(fingerprint(waiter.password_, waiter.hash_))) return waiter.on_password_checked(true);
  state_->waiting.push_back(waiter);
  Job::start_next(state_, nullptr);
}

}  // namespace fairlead::policy
