#pragma once

#include <string>
#include <string_view>

#include "http/head.h"

// The opening handshake of RFC 6455.
namespace fairlead::http {

std::string make_websocket_key();
std::string websocket_accept_for(std::string_view key);

// Makes `request` a handshake, and returns the Sec-WebSocket-Accept to expect.
std::string offer_websocket(Head& request, std::string_view subprotocol);
// The 101 for a handshake, or nothing if it is not a valid one. An empty `subprotocol` is left out.
std::optional<Head> accept_websocket(const Head& request, bool bodiless, std::string_view subprotocol);

}  // namespace fairlead::http
