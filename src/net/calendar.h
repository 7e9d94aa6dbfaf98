#pragma once

#include <chrono>
#include <format>
#include <string>

namespace fairlead::net {

// The present time in UTC, as RFC 3339 writes it.
template <typename Precision>
std::string utc_now() {
  return std::format("{:%FT%T}Z", std::chrono::floor<Precision>(std::chrono::system_clock::now()));
}

}  // namespace fairlead::net
