#pragma once

#include <memory>

#include "net/tls_context.h"
#include "server/service.h"

namespace fairlead::server {

// Takes a new client connection through the PROXY header, TLS and the choice of HTTP version, and then serves it.
// `tls` is null on a plain port. Loop::clients() must already count the connection.
void admit(net::Descriptor connection, Context context, std::shared_ptr<const net::TlsServer> tls);

}  // namespace fairlead::server
