#include "jump/audit.h"

#include <format>

#include "http/json_text.h"
#include "kube/timestamp.h"
#include "net/diagnostics.h"

namespace fairlead::jump {

Fields& Fields::text(std::string_view name, std::string_view value) {
  constexpr size_t kLongest = 512;
  if (!value.empty()) json_ += std::format(R"(,"{}":{})", name, http::json_string(net::shortened(value, kLongest)));
  return *this;
}

Fields& Fields::number(std::string_view name, uint64_t value) {
  json_ += std::format(R"(,"{}":{})", name, value);
  return *this;
}

void Audit::write(std::string_view event, const Fields& who, const Fields& what) {
  writer_.write(
      std::format("{{\"time\":\"{}\",\"event\":\"{}\"{}{}}}\n", kube::timestamp_now(), event, who.json(), what.json()));
}

}  // namespace fairlead::jump
