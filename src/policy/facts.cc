#include "policy/facts.h"

#include "net/ascii.h"

namespace fairlead::policy {

std::string_view Facts::host() const {
  const size_t colon = authority.rfind(':');
  return authority.ends_with(']') ? authority : authority.substr(0, colon);
}

std::optional<std::string_view> pair_named(std::string_view pairs, char separator, std::string_view name,
                                           bool exactly) {
  std::optional<std::string_view> alike;
  while (!pairs.empty()) {
    std::string_view pair = net::trim(net::take_until(pairs, separator));
    const std::string_view own = net::take_until(pair, '=');
    if (own == name) return pair;
    if (!exactly && !alike && net::equals_nocase(own, name)) alike = pair;
  }
  return alike;
}

std::string_view Facts::cookie(std::string_view name) const {
  for (const bool exactly : {true, false}) {
    for (const http::Field& field : request->fields) {
      if (field.known != http::Known::cookie) continue;
      if (const auto value = pair_named(field.value, ';', name, exactly)) return *value;
    }
  }
  return {};
}

}  // namespace fairlead::policy
