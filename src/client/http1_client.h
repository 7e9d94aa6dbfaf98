#pragma once

#include <memory>

#include "client/pool.h"

namespace fairlead::client {

// Finishes a dial with HTTP/1.1.
void start_http1(std::unique_ptr<net::Socket> socket, const std::shared_ptr<Pool>& pool);

}  // namespace fairlead::client
