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
  bool may_try(const net::Address& client, const std::string& digest, net::Time now) const;
  void note_failure(const net::Address& client, const std::string& digest, net::Time now);
  void note_success(const net::Address& client, const std::string& digest);

 private:
  std::map<net::Address, net::Time> forgiven_at_;  // each failure puts it off
  std::set<std::pair<net::Address, std::string>> proven_;
};

}  // namespace fairlead::tunnel
