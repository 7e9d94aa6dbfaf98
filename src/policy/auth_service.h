#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "client/client.h"
#include "policy/policy.h"
#include "policy/refusals.h"

namespace fairlead::policy {

// What an external auth service said.
struct AuthAnswer {
  // Null if the request may go on.
  Refusal refusal(const ExternalAuth& rule, const Facts& facts) const;

  int status = 0;  // zero if it gave none
  std::string error{};
  FieldList copied{};
  FieldList challenges{};
  std::vector<std::string> cookies{};
};

// One worker's calls to external auth services, and its cache of their answers.
class AuthService {
  class Inquiry;

 public:
  class Waiter {
   public:
    virtual void on_auth_answer(const AuthAnswer& answer) = 0;

   protected:
    ~Waiter() = default;
    void cancel_inquiry();

   private:
    friend class Inquiry;
    Inquiry* inquiry_ = nullptr;
  };

  explicit AuthService(client::Client& client) : client_(client) {}

  // May call back at once.
  void ask(const std::shared_ptr<const ExternalAuth>& rule, const Facts& facts, Waiter& waiter);

 private:
  struct Remembered {
    std::shared_ptr<const ExternalAuth> rule;
    AuthAnswer answer;
    net::Time until;
    size_t bytes;
  };

  void keep(const std::string& key, Remembered entry);
  BackendPointer backend_at(const ExternalAuth& rule, const std::string& authority);

  client::Client& client_;
  std::unordered_map<std::string, Remembered> cache_;
  size_t cached_bytes_ = 0;
  size_t sweep_at_ = 0;
  std::map<std::pair<std::string, const net::TlsTrust*>, BackendPointer> variable_backends_;
};

}  // namespace fairlead::policy
