#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "kube/url.h"

namespace fairlead::tunnel {

// How to reach one gateway, and as whom.
struct Login {
  std::string server;  // as server_name() prints it
  std::string ca{};    // PEM; empty for the system's
  // One of these three.
  std::string token{};
  std::string token_file{};
  std::string token_command{};
  std::string ns{};
  // For a proxy in front.
  std::string basic_auth{};            // USER:PASSWORD
  std::vector<std::string> headers{};  // `NAME: VALUE`, or `@FILE` of such lines
  std::string cookie_file{};
  std::string tls_server{};  // where a plain `server` redirected to at login

  bool has_proxy_credentials() const { return !basic_auth.empty() || !headers.empty() || !cookie_file.empty(); }
};

// Takes http, https, ws, wss or no scheme, which means https. Throws std::invalid_argument.
kube::Url server_url(std::string_view text);
// Without its login, or a port that goes without saying.
std::string server_name(const kube::Url& url);

// The stored logins. The first is the one in use. Both throw std::runtime_error.
std::vector<Login> read_logins();
void change_logins(const std::function<void(std::vector<Login>&)>& change);
std::filesystem::path home_folder();
std::string login_file_path();

}  // namespace fairlead::tunnel
