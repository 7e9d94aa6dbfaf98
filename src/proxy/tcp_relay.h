#pragma once

#include <memory>

#include "proxy/gateway.h"

namespace fairlead::proxy {

// Joins a client's socket, with the bytes that it holds, to a new connection to the service's backend.
void relay_tcp(Gateway& gateway, std::unique_ptr<net::Socket> client, const server::Caller& caller,
               const TcpService& service, std::string_view server_name);

}  // namespace fairlead::proxy
