#include "http/escapes.h"

#include "net/ascii.h"

namespace fairlead::http {
namespace {

template <typename Predicate>
std::string escape_if(std::string_view text, Predicate needs_escape) {
  if (!net::any_byte(text, [=](uint8_t byte) { return needs_escape(static_cast<char>(byte)); }))
    return std::string(text);
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string encoded(3 * text.size(), '%');
  char* end = encoded.data();
  for (const char c : text) {
    if (needs_escape(c)) {
      end[1] = kDigits[static_cast<uint8_t>(c) >> 4];
      end[2] = kDigits[c & 15];
      end += 3;
    } else {
      *end++ = c;
    }
  }
  encoded.resize(static_cast<size_t>(end - encoded.data()));
  return encoded;
}

}  // namespace

std::string percent_decode(std::string_view text) {
  std::string decoded;
  decoded.reserve(text.size());
  for (size_t i = 0; i < text.size();) {
    const std::optional<char> escaped = escape_at(text, i);
    decoded += escaped.value_or(text[i]);
    i += escaped ? 3U : 1U;
  }
  return decoded;
}

std::string percent_encode(std::string_view text) {
  return escape_if(text, [](char c) { return c < ' ' || c > '~' || c == '%'; });
}

std::string escape_component(std::string_view text) {
  return escape_if(text,
                   [](char c) { return !net::is_alphanumeric(c) && c != '-' && c != '.' && c != '_' && c != '~'; });
}

std::string move_to_query(std::string_view part_of_path) {
  return escape_if(part_of_path, [](char c) { return c == '&' || c == '+' || c == ';'; });
}

std::string make_target(std::string_view text) {
  return (text.starts_with('/') ? "" : "/") +
         escape_if(text, [](char c) { return static_cast<uint8_t>(c) <= ' ' || c == 0x7f || c == '#'; });
}

std::optional<std::string> query_parameter(std::string_view query, std::string_view name) {
  for (net::take_until(query, '?'); !query.empty();) {
    std::string_view pair = net::take_until(query, '&');
    if (percent_decode(net::take_until(pair, '=')) == name) return percent_decode(pair);
  }
  return std::nullopt;
}

}  // namespace fairlead::http
