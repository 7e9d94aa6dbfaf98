#pragma once

#include <memory>

#include "server/service.h"

namespace fairlead::server {

// Takes over a client connection that speaks HTTP/2.
void serve_http2(std::unique_ptr<net::Socket> socket, Context context);

}  // namespace fairlead::server
