#include "http/caller_fields.h"

#include "net/digest.h"

namespace fairlead::http {
namespace {

std::optional<std::string_view> credentials_for(std::string_view scheme, std::string_view authorization) {
  if (!net::equals_nocase(net::take_until(authorization, ' '), scheme)) return std::nullopt;
  return net::trim(authorization);
}

bool any_field(const Head& request, std::string_view name, auto is_so) {
  return std::ranges::any_of(
      request.fields, [&](const Field& field) { return net::equals_nocase(field.name, name) && is_so(field.value); });
}

}  // namespace

std::optional<std::string_view> bearer_token(std::string_view authorization) {
  return credentials_for("bearer", authorization);
}

std::optional<BasicLogin> basic_login(std::string_view authorization) {
  const auto encoded = credentials_for("basic", authorization);
  const std::string pair = encoded ? net::base64_decode(*encoded).value_or("") : "";
  const size_t colon = pair.find(':');
  if (colon == std::string::npos) return std::nullopt;
  return BasicLogin{pair.substr(0, colon), pair.substr(colon + 1)};
}

bool has_foreign_origin(const Head& request) {
  return any_field(request, "origin", [&](std::string_view origin) {
    const auto is_ours_by = [&](std::string scheme) { return net::equals_nocase(origin, scheme += request.authority); };
    return !is_ours_by("http://") && !is_ours_by("https://");
  });
}

bool comes_from_another_site(const Head& request) {
  return has_foreign_origin(request) || any_field(request, "sec-fetch-site", [](std::string_view site) {
           return site != "none" && site != "same-origin";
         });
}

}  // namespace fairlead::http
