#include "http/json_text.h"

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>

namespace fairlead::http {

void append_json_string(std::string& out, std::string_view bytes) {
  const auto needs_escape = [](uint8_t byte) { return byte < ' ' || byte > '~' || byte == '"' || byte == '\\'; };
  if (std::ranges::any_of(bytes, needs_escape)) {
    out += nlohmann::json(bytes).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
    return;
  }
  out += '"';
  out += bytes;
  out += '"';
}

}  // namespace fairlead::http
