#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace fairlead::net {

// The raw bytes of a hash that OpenSSL knows by that name.
std::string digest(const char* algorithm, std::string_view bytes);

std::string base64_encode(std::string_view bytes);
// Line breaks are allowed.
std::optional<std::string> base64_decode(std::string_view text);

}  // namespace fairlead::net
