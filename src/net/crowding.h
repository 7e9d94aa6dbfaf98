#pragma once

#include <algorithm>
#include <functional>
#include <map>

#include "net/address.h"

namespace fairlead::net {

// Whom to end when all places are taken: the first of the client that has most. To refuse the newcomer would let idle
// sockets lock everyone out.
auto first_of_greediest(auto& oldest_first, auto address_of) {
  const auto holder = [&](const auto& each) { return std::invoke(address_of, each).holder(); };
  std::map<Address, unsigned> held;
  for (const auto& each : oldest_first) ++held[holder(each)];
  return std::max_element(oldest_first.begin(), oldest_first.end(),
                          [&](const auto& a, const auto& b) { return held[holder(a)] < held[holder(b)]; });
}

}  // namespace fairlead::net
