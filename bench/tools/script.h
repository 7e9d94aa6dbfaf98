// What HTTP/1.1 heads carry beyond the usual, and what the proxy must have made of them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "loop.h"

namespace bench {

// Where the first field line that begins with `start` is, at or after `from`.
inline size_t find_line(std::string_view head, std::string_view start, size_t from = 1) {
  size_t found = head.find(start, from);
  while (found != std::string_view::npos && head[found - 1] != '\n') found = head.find(start, found + 1);
  return found;
}

struct Role {
  void check(std::string_view head) const {
    size_t position = 1;
    for (const std::string& start : wants) {
      // They mostly come in order, and a slow check would leave the proxy idle.
      position = find_line(head, start, position);
      if (position == std::string_view::npos) position = find_line(head, start);
      if (position == std::string_view::npos) fail("a head lacks " + start.substr(0, start.find('\r')));
    }
    for (const std::string& start : shuns) {
      if (find_line(head, start) != std::string_view::npos) fail("a head still has " + start);
    }
  }

  std::string status = "200";  // that a client expects, or that a backend gives
  std::vector<std::string> sends;
  std::vector<std::string> wants;
  std::vector<std::string> shuns;
};

struct Script {
  std::vector<std::string> hosts{"localhost"};
  std::string method;
  std::string target;
  std::vector<std::string> varied;
  bool sticky = false;
  Role client;
  Role backend;
  Role side;  // a second backend: an auth service, a canary, a mirror
};

}  // namespace bench
