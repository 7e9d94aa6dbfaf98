#pragma once

#include "tunnel/service.h"
#include "tunnel/skypilot_stream.h"

namespace fairlead::tunnel {

// The end to link with one request at the tunnels' endpoint.
stream::Stream& open_visit(Service& service, client::Client& client, const net::Address& caller);

}  // namespace fairlead::tunnel
