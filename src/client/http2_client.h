#pragma once

#include <memory>

#include "client/pool.h"

namespace fairlead::client {

// Finishes a dial with HTTP/2.
void start_http2(std::unique_ptr<net::Socket> socket, const std::shared_ptr<Pool>& pool);

}  // namespace fairlead::client
