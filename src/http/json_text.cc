#include "http/json_text.h"

#include <nlohmann/json.hpp>

namespace fairlead::http {

std::string json_string(std::string_view bytes) {
  return nlohmann::json(bytes).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

}  // namespace fairlead::http
