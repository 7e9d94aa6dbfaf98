#pragma once

#include <string>
#include <string_view>

namespace fairlead::http {

// Appends `bytes` as a JSON string in ASCII. What is not UTF-8 becomes U+FFFD.
void append_json_string(std::string& out, std::string_view bytes);

inline std::string json_string(std::string_view bytes) {
  std::string out;
  append_json_string(out, bytes);
  return out;
}

}  // namespace fairlead::http
