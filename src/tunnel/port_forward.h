#pragma once

#include <cstdint>

#include "http/head.h"
#include "stream/stream.h"
#include "tunnel/petition.h"

namespace fairlead::tunnel {

// The handshake of the API server's port-forward over WebSocket, for one port.
http::Head port_forward_request(const Grant& grant);

// Links `pod_side` with the plain bytes of a port-forward, and returns the end to link with its open WebSocket.
stream::Stream& adapt_port_forward(stream::Stream& pod_side);

}  // namespace fairlead::tunnel
