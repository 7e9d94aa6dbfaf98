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
  net::Duration life = net::Duration::max();  // in a cache, as its Cache-Control allows
};

// The server to ask. A port in Host is the client's to choose, and whatever else listens at that address might answer
// 200, so the dialled port takes its place.
std::string authority_of(const ExternalAuth& rule, Facts facts);

// Answers that may be used again, within a budget of bytes.
class AuthCache {
 public:
  // Null if there is none, or it is too old.
  const AuthAnswer* find(const std::string& key, net::Time now) const;
  // For as long as the rule says, if at all.
  void keep(const std::string& key, const std::shared_ptr<const ExternalAuth>& rule, const AuthAnswer& answer,
            net::Time now);

 private:
  struct Remembered {
    std::shared_ptr<const ExternalAuth> rule;
    AuthAnswer answer;
    net::Time until;
    size_t bytes;
  };

  void sweep(net::Time now);

  std::unordered_map<std::string, Remembered> answers_;
  size_t bytes_ = 0;
  size_t sweep_at_ = 0;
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
  void ask(const std::shared_ptr<const ExternalAuth>& rule, const Facts& facts, const client::Patron& patron,
           Waiter& waiter);

 private:
  BackendPointer backend_at(const ExternalAuth& rule, const std::string& authority);

  client::Client& client_;
  AuthCache cache_;
  std::map<std::pair<std::string, const net::TlsTrust*>, BackendPointer> variable_backends_;
};

}  // namespace fairlead::policy
