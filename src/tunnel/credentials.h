#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "http/head.h"
#include "tunnel/login_file.h"

namespace fairlead::tunnel {

// The Cookie field that a Netscape cookie file has for a URL; empty for none. Throws std::runtime_error.
std::string cookies_for(std::string_view file, const kube::Url& url, std::string_view path, int64_t now);

// Adds the token, and what a proxy in front wants. Files are read afresh. Throws std::runtime_error.
void add_credentials(http::Head& request, const kube::Url& url, const Login& login, const std::string& token);

}  // namespace fairlead::tunnel
