#pragma once

#include <string>
#include <string_view>

// The opening handshake of RFC 6455.
namespace fairlead::http {

std::string make_websocket_key();
std::string websocket_accept_for(std::string_view key);

}  // namespace fairlead::http
