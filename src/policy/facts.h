#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "http/caller_fields.h"
#include "http/head.h"
#include "net/address.h"
#include "policy/regex.h"

namespace fairlead::policy {

// What rules can ask about a request. The views point into its arena.
struct Facts {
  std::string_view host() const;  // without the port
  std::string_view scheme() const { return secure ? "https" : "http"; }
  std::string_view cookie(std::string_view name) const;
  std::optional<http::BasicLogin> login() const {
    return http::basic_login(request->find("authorization").value_or(""));
  }

  const http::Head* request = nullptr;
  std::string_view authority{};  // as the client sent it
  std::string_view target{};     // these two with dot segments resolved, and before any rewrite
  std::string_view path{};
  std::string_view id{};
  net::Address client{};
  bool secure = false;  // TLS to us, or to a trusted proxy in front
  uint16_t dialled_port = 0;
  std::string_view route{};  // its name
  Groups groups{};           // of the route's pattern, with the request's own escapes
};

// The value in `name=value` pairs. As in nginx, a name in another letter case will do, but only if there is no better.
std::optional<std::string_view> pair_named(std::string_view pairs, char separator, std::string_view name,
                                           bool exactly = false);

}  // namespace fairlead::policy
