#pragma once

#include <string>
#include <vector>

#include "net/loop.h"

namespace fairlead::doctor {

struct Options {
  std::string url;
  std::string client;  // empty for the echo backend
  std::string target;
  std::string token_file;
  std::string backend_path;
  std::vector<std::string> resolve;
  std::vector<std::string> authorities;
  net::Duration idle{};
  net::Duration timeout = std::chrono::seconds(4);
  bool json = false;
};

// Prints the report, and returns the exit code. Throws std::invalid_argument for wrong usage.
int run(const Options& options);

}  // namespace fairlead::doctor
