#pragma once

#include <deque>
#include <string>

#include "net/loop.h"

namespace fairlead::admin {

// The last minutes of traffic, so that the page shows what happened before it was opened. It reads only counters,
// which disturbs no worker.
class History {
 public:
  void start() { take_sample(); }
  // Running totals, the oldest first.
  std::string json() const;

 private:
  struct Sample {
    net::Time time;
    int64_t requests = 0;
    int64_t failures = 0;
    int64_t bytes_in = 0;
    int64_t bytes_out = 0;
    int64_t responses = 0;
    int64_t response_microseconds = 0;
  };

  void take_sample();

  std::deque<Sample> samples_;
  net::Timer timer_{[this] { take_sample(); }};
};

}  // namespace fairlead::admin
