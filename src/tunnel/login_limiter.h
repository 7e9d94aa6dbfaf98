#pragma once

#include <map>
#include <set>
#include <string>

#include "net/address.h"
#include "net/loop.h"

namespace fairlead::tunnel {

// Slows the guessing of tokens, address by address. Many users may share an address behind a proxy, so a token that
// has worked from one lately is still heard there while others are not.
class LoginLimiter {
 public:
  // Counts a token as wrong while the cluster reviews it. Otherwise guesses at the token file would be free in a
  // burst, or while reviews fail. Many logins with one token are one guess.
  class Suspicion {
   public:
    Suspicion(LoginLimiter& limiter, const net::Address& client, const std::string& digest, net::Time now);
    Suspicion(const Suspicion&) = delete;
    Suspicion& operator=(const Suspicion&) = delete;
    ~Suspicion();

    bool is_charged() const { return charged_; }
    void lift();

   private:
    LoginLimiter& limiter_;
    std::pair<net::Address, std::string> guess_;
    bool charged_;
  };

  bool may_try(const net::Address& client, const std::string& digest, net::Time now) const;
  void note_failure(const net::Address& client, const std::string& digest, net::Time now);
  void note_success(const net::Address& client, const std::string& digest);

 private:
  std::map<net::Address, net::Time> forgiven_at_;  // each failure puts it off
  std::set<std::pair<net::Address, std::string>> proven_;
  std::set<std::pair<net::Address, std::string>> suspected_;
};

}  // namespace fairlead::tunnel
