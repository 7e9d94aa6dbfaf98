#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_set>

#include "net/intrusive.h"
#include "policy/policy.h"

namespace fairlead::policy {

// Passwords that have matched their hashes, kept as digests. When it is full, all are forgotten.
class RightPasswords {
 public:
  bool contains(const std::string& password, const std::string& hash) const;
  void add(const std::string& password, const std::string& hash);

 private:
  std::unordered_set<std::string> fingerprints_;
};

// One worker's checks of Basic credentials. Hashing runs off the loop, one at a time, and successes are remembered.
// Tenants take turns at it, and so do each tenant's clients.
class PasswordChecker {
 public:
  class Waiter : public net::Link<Waiter> {
   public:
    // Without a user, it is missing or wrong.
    virtual void on_password_checked(std::optional<std::string_view> user) = 0;

   protected:
    ~Waiter() = default;

   private:
    friend class PasswordChecker;
    void conclude(bool matches) {
      on_password_checked(matches ? std::optional<std::string_view>(user_->first) : std::nullopt);
    }

    std::string password_;
    net::Address client_;                                              // with no port
    const std::pair<const std::string, std::string>* user_ = nullptr;  // in the rule, with its hash
  };

  PasswordChecker();

  // May call back at once. `rule` must live while `waiter` waits, and unlinking that cancels it.
  void check(const BasicAuth& rule, const Facts& facts, Waiter& waiter);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace fairlead::policy
