#pragma once

#include <functional>
#include <string>

#include "net/address.h"

namespace fairlead::demo {

struct Sight {
  std::string kind;
  std::string evidence;  // or what went wrong
  bool ok;
};

// Runs a WebSocket, an SPDY upgrade, a gRPC stream and a watch through the gateway at `address`, which must lead to
// the echo backend. Runs the current loop until they are done, and returns whether all worked.
bool take_tour(const net::Address& address, const std::function<void(const Sight&)>& show);

}  // namespace fairlead::demo
