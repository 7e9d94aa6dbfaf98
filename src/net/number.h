#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace fairlead::net {

// The whole of `text` as a decimal number that fits T.
template <typename T>
std::optional<T> parse_number(std::string_view text) {
  T value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

}  // namespace fairlead::net
