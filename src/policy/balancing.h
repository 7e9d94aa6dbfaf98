#pragma once

#include <optional>
#include <string>

#include "client/client.h"
#include "policy/policy.h"

namespace fairlead::policy {

// Which backend a request goes to, and which of its endpoints by preference.
struct Choice {
  static Choice make(const Policy& policy, const client::Backend* usual, const Facts& facts);
  // The affinity cookie to set, now that `used` has answered.
  std::optional<std::string> cookie_for(const net::Address& used, bool secure) const;

  const client::Backend* backend = nullptr;  // null if there is no endpoint anywhere
  client::Preference preference{};
  const Affinity* affinity = nullptr;
};

}  // namespace fairlead::policy
