#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Percent-encoding, and the parameters of a query.
namespace fairlead::http {

// The byte that `%XX` at that place stands for.
inline std::optional<char> escape_at(std::string_view text, size_t at) {
  if (text[at] != '%' || at + 2 >= text.size()) return std::nullopt;
  uint8_t byte = 0;
  const char* digits = text.data() + at + 1;
  if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) return std::nullopt;
  return static_cast<char>(byte);
}

std::string percent_decode(std::string_view text);
// Escapes `%` and whatever is not printable ASCII.
std::string percent_encode(std::string_view text);
// Escapes all but letters, digits and `-._~`.
std::string escape_component(std::string_view text);
// Escapes what is plain text in a path, and has a meaning in a query.
std::string move_to_query(std::string_view part_of_path);
// `text` as a request target: it starts with `/`, and what cannot stand in one is escaped.
std::string make_target(std::string_view text);

// The first value of that name, decoded. `query` starts with its `?`.
std::optional<std::string> query_parameter(std::string_view query, std::string_view name);

}  // namespace fairlead::http
