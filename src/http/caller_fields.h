#pragma once

#include <optional>
#include <string>

#include "http/head.h"

// What a request's fields say about who sent it.
namespace fairlead::http {

struct BasicLogin {
  std::string user;
  std::string password;
};

// Both take the value of an Authorization field.
std::optional<std::string_view> bearer_token(std::string_view authorization);
std::optional<BasicLogin> basic_login(std::string_view authorization);

// NTLM and Negotiate log in a whole connection, whose later requests need no credentials.
inline bool logs_in_connection(const Head& request) {
  return std::ranges::any_of(request.fields, [](const Field& field) {
    return field.known == Known::authorization &&
           (net::starts_with_nocase(field.value, "ntlm") || net::starts_with_nocase(field.value, "negotiate"));
  });
}

// Whether an Origin field names another host or port than the request does.
bool has_foreign_origin(const Head& request);
// The same, or a browser says so in Sec-Fetch-Site: it sends no Origin with an image or a script.
bool comes_from_another_site(const Head& request);

}  // namespace fairlead::http
