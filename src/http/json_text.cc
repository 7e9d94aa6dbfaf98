#include "http/json_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>

namespace fairlead::http {

void append_json_string(std::string& out, std::string_view bytes) {
  const auto needs_escape = [](uint8_t byte) { return byte < ' ' || byte > '~' || byte == '"' || byte == '\\'; };
  out += '"';
  while (true) {
    const auto plain = static_cast<size_t>(std::ranges::find_if(bytes, needs_escape) - bytes.begin());
    out += bytes.substr(0, plain);
    if (plain == bytes.size()) break;
    const char c = bytes[plain];
    out += c == '"' || c == '\\' ? std::string{'\\', c} : fmt::format("\\u{:04x}", static_cast<uint8_t>(c));
    bytes.remove_prefix(plain + 1);
  }
  out += '"';
}

}  // namespace fairlead::http
