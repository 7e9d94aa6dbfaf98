#pragma once

#include <string>
#include <string_view>

#include "net/loop.h"

namespace fairlead::net {

// For a terminal, text that others wrote: control characters, and bytes that are not UTF-8, become `\xNN`.
std::string printable(std::string_view text);

// At most `most` bytes from its start, without half of a character.
std::string_view shortened(std::string_view text, size_t most);

// Writes a result to stdout at once, or throws. std::print can abort if a long one fails.
void show(std::string_view text);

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
