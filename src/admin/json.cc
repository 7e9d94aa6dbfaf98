#include "admin/json.h"

namespace fairlead::admin {

Json& Json::text(std::string_view key, std::string_view value) {
  if (!http::is_plain_json(value)) return raw(key, http::json_string(value));
  raw(key, "\"").text_.append(value) += '"';
  return *this;
}

Json& Json::raw(std::string_view key, std::string_view json) {
  text_.append(text_.empty() ? "{\"" : ",\"").append(key).append("\":").append(json);
  return *this;
}

}  // namespace fairlead::admin
