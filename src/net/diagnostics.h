#pragma once

#include <string_view>

#include "net/loop.h"

namespace fairlead::net {

// Prints `fairlead: MESSAGE` on stderr as one line, from any thread, without blocking.
void say(std::string_view message);

// For a line whose cause may come thousands of times a second. Each belongs to one loop.
class Throttle {
 public:
  // True at most once in ten seconds.
  bool lets_through();

 private:
  Time quiet_until_;
};

}  // namespace fairlead::net
