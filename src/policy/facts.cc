#include "policy/facts.h"

#include "net/ascii.h"
#include "net/digest.h"

namespace fairlead::policy {

std::string_view Facts::host() const {
  const size_t colon = authority.rfind(':');
  return authority.ends_with(']') ? authority : authority.substr(0, colon);
}

std::string_view Facts::cookie(std::string_view name) const {
  for (const http::Field& field : request->fields) {
    if (field.known != http::Known::cookie) continue;
    for (std::string_view rest = field.value; !rest.empty();) {
      std::string_view pair = net::trim(net::take_until(rest, ';'));
      if (net::take_until(pair, '=') == name) return pair;
    }
  }
  return {};
}

std::optional<std::string> Facts::basic_credentials() const {
  const std::string_view field = request->find("authorization").value_or("");
  auto credentials =
      net::starts_with_nocase(field, "basic ") ? net::base64_decode(net::trim(field.substr(6))) : std::nullopt;
  return credentials && net::contains(*credentials, ":") ? credentials : std::nullopt;
}

}  // namespace fairlead::policy
