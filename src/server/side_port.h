#pragma once

#include "net/listener.h"
#include "server/service.h"

namespace fairlead::server {

// Serves a port on the current loop, outside the workers and their drain. `service` must outlive the loop's residents.
// A new connection always gets in, so that nobody can keep the kubelet's probes out.
void serve_here(net::BoundSocket socket, Service& service);

}  // namespace fairlead::server
