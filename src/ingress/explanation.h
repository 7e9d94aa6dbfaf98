#pragma once

#include <string>
#include <vector>

#include "proxy/route_table.h"

namespace fairlead::ingress {

// What becomes of a GET for one URL.
struct Explanation {
  std::string url;
  bool works = false;
  std::string route{};               // empty if there is none
  std::string target{};              // as the backend sees it
  std::vector<std::string> rules{};  // in the order in which they apply
  std::string backend{};
  std::vector<std::string> endpoints{};
  std::string answer{};  // the gateway's own, if every such request gets it
};

// Throws std::invalid_argument if `url` is not one.
Explanation explain(const proxy::RouteTable& table, const std::string& url);

}  // namespace fairlead::ingress
