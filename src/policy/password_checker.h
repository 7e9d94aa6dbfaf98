#pragma once

#include <memory>
#include <string>

#include "net/intrusive.h"
#include "policy/policy.h"

namespace fairlead::policy {

// One worker's checks of Basic credentials. Hashing runs off the loop, one at a time, and successes are remembered.
class PasswordChecker {
 public:
  class Waiter : public net::Link<Waiter> {
   public:
    virtual void on_password_checked(bool matches) = 0;

   protected:
    ~Waiter() = default;

   private:
    friend class PasswordChecker;
    std::string password_;
    std::string hash_;
  };

  PasswordChecker();

  // May call back at once. Unlinking `waiter` cancels it.
  void check(const BasicAuth& rule, const Facts& facts, Waiter& waiter);

 private:
  struct State;
  struct Job;
  std::shared_ptr<State> state_;
};

}  // namespace fairlead::policy
