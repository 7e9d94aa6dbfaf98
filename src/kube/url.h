#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fairlead::kube {

// The URL of an API server or of a proxy. A query or a fragment is dropped.
struct Url {
  static std::optional<Url> parse(std::string_view text, std::string_view default_scheme);

  std::string host_and_port() const;
  // Without the password.
  std::string text() const { return scheme + "://" + host_and_port() + path; }

  std::string scheme;  // http, https or socks5
  std::string username;
  std::string password;
  std::string authority;  // as it was written
  std::string host;       // in lower case, without brackets
  uint16_t port = 0;
  std::string path;  // with no final slash
};

}  // namespace fairlead::kube
