#pragma once

#include <array>
#include <charconv>
#include <concepts>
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

// A number in decimal, with no allocation: every request writes some.
class Digits {
 public:
  explicit Digits(std::integral auto number) {
    size_ = static_cast<size_t>(std::to_chars(text_.begin(), text_.end(), number).ptr - text_.data());
  }
  std::string_view view() const { return {text_.data(), size_}; }

 private:
  std::array<char, 20> text_;
  size_t size_;
};

}  // namespace fairlead::net
