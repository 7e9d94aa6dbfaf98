#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "proxy/route_table.h"

namespace fairlead::admin {

struct Problem {
  std::string place;
  std::string what;
};

// The command that an admin port is about. It is asked when somebody looks, on the port's own thread, so nothing is
// kept for the page. What it does not have stays empty.
struct Subject {
  std::string_view command;
  std::function<bool()> is_ready;
  std::vector<std::string_view> stream_kinds{};  // shown as zero before the first of each is seen
  std::function<std::vector<Problem>()> problems{};
  std::function<const proxy::RouteTable*()> routes{};
  std::function<std::vector<std::shared_ptr<const net::Certificate>>()> certificates{};  // beside the table's
};

}  // namespace fairlead::admin
