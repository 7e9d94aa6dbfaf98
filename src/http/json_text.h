#pragma once

#include <string>
#include <string_view>

#include "net/ascii.h"

namespace fairlead::http {

// Whether `bytes` can stand between quotes as it is.
inline bool is_plain_json(std::string_view bytes) {
  return !net::any_byte(bytes, [](uint8_t byte) { return byte < ' ' || byte > '~' || byte == '"' || byte == '\\'; });
}

// `bytes` as a JSON string in ASCII. What is not UTF-8 becomes U+FFFD.
std::string json_string(std::string_view bytes);

// `write` makes each item's JSON.
std::string json_array(auto&& items, auto write) {
  std::string text = "[";
  for (const auto& item : items) text.append(text.size() > 1 ? "," : "").append(write(item));
  return text += ']';
}

}  // namespace fairlead::http
