#pragma once

#include <memory>

#include "server/service.h"

namespace fairlead::server {

// Takes over a client connection that speaks HTTP/1.x.
void serve_http1(std::unique_ptr<net::Socket> socket, Context context);

}  // namespace fairlead::server
