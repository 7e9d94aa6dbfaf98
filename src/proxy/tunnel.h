#pragma once

#include <memory>

#include "net/socket.h"
#include "proxy/access_log.h"

namespace fairlead::proxy {

// Pumps an upgraded stream between two sockets, and logs it when it ends.
void start_tunnel(std::unique_ptr<net::Socket> client, std::unique_ptr<net::Socket> backend, Record record,
                  AccessLog& log);

}  // namespace fairlead::proxy
