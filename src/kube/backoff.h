#pragma once

#include <algorithm>
#include <utility>

#include "net/loop.h"
#include "net/random.h"

namespace fairlead::kube {

// Between one and one and a half times `delay`, so that replicas do not act in step.
inline net::Duration jittered(net::Duration delay) {
  return delay + delay * static_cast<int>(net::random_bits() % 512) / 1024;
}

// Waits that double up to a limit.
class Backoff {
 public:
  net::Duration next(net::Duration at_least = {}) {
    return std::max(std::min<net::Duration>(at_least, std::chrono::minutes(1)),
                    jittered(std::exchange(delay_, std::min(delay_ * 2, kLongest))));
  }
  void reset() { delay_ = kShortest; }

 private:
  static constexpr net::Duration kShortest = std::chrono::milliseconds(100);
  static constexpr net::Duration kLongest = std::chrono::seconds(5);
  net::Duration delay_ = kShortest;
};

}  // namespace fairlead::kube
