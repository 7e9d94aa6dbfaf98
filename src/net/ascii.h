#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

// Protocol text is ASCII whatever the locale is.
namespace fairlead::net {

constexpr char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_alphanumeric(char c) { return is_digit(c) || (lower(c) >= 'a' && lower(c) <= 'z'); }

inline std::string to_lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = lower(c);
  return result;
}

// Inlined, a comparison with a constant is a length check and a few wide operations.
[[gnu::always_inline]] constexpr bool equals_nocase(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  uint8_t difference = 0;
  for (size_t i = 0; i < b.size(); ++i) difference |= static_cast<uint8_t>(lower(a[i]) ^ lower(b[i]));
  return difference == 0;
}

[[gnu::always_inline]] constexpr bool starts_with_nocase(std::string_view text, std::string_view prefix) {
  return text.size() >= prefix.size() && equals_nocase({text.data(), prefix.size()}, prefix);
}

constexpr std::string_view trim(std::string_view text) {
  while (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
  while (text.ends_with(' ') || text.ends_with('\t')) text.remove_suffix(1);
  return text;
}

// `matches` is branch-free and the blocks have a fixed size, so that the compiler checks a block at a time.
template <typename Predicate>
bool any_byte(std::string_view text, Predicate matches) {
  constexpr size_t kBlock = 16;
  uint8_t any = 0;
  const auto check = [&](const char* bytes, size_t count) {
    for (size_t i = 0; i < count; ++i) any |= static_cast<uint8_t>(matches(static_cast<uint8_t>(bytes[i])));
  };
  if (text.size() < kBlock) {
    check(text.data(), text.size());
  } else {
    check(text.data(), text.size() / kBlock * kBlock);
    check(text.data() + text.size() - kBlock, kBlock);
  }
  return any != 0;
}

// Whether it has only printable characters, and no blanks.
inline bool is_visible(std::string_view text) {
  return !any_byte(text, [](uint8_t byte) { return byte <= ' ' || byte > '~'; });
}

// Removes and returns what comes before the first `separator`, or all of `text`.
constexpr std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

}  // namespace fairlead::net
