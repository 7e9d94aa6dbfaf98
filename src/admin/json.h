#pragma once

#include <string>
#include <string_view>

#include "http/json_text.h"

namespace fairlead::admin {

// Writes one JSON object.
class Json {
 public:
  Json& text(std::string_view key, std::string_view value);
  Json& number(std::string_view key, auto value) { return raw(key, std::to_string(value)); }
  Json& raw(std::string_view key, std::string_view json);
  std::string end() { return (text_.empty() ? "{" : std::move(text_)) + '}'; }

 private:
  std::string text_;
};

}  // namespace fairlead::admin
