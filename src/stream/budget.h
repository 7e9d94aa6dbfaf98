#pragma once

#include <algorithm>
#include <chrono>

#include "net/loop.h"

namespace fairlead::stream {

// How much waste a peer may cause: a burst, a steady trickle, and more in return for useful work.
template <int Burst, int PerSecond>
class Budget {
 public:
  void earn(int amount) { left_ = std::min(left_ + amount, Burst); }

  // False once it is used up.
  bool spend() {
    if (--left_ >= 0) return true;
    const net::Time now = net::Loop::current().now();
    const auto seconds = std::chrono::floor<std::chrono::seconds>(now - refilled_).count();
    left_ = static_cast<int>(std::min<int64_t>(seconds * PerSecond, Burst));
    if (left_ > 0) refilled_ = now;
    return left_ > 0;
  }

 private:
  int left_ = Burst;
  net::Time refilled_ = net::Loop::current().now();
};

}  // namespace fairlead::stream
