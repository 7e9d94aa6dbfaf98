#pragma once

#include "stream/stream.h"

// What the echo backend can do. Each returns a new end, which is then given the request.
namespace fairlead::echo {

// Sends the body or the tunnel's bytes back as they come, which for gRPC is each message.
stream::Stream& mirror();
stream::Stream& websocket_mirror();
// Answers with what it was sent, as JSON.
stream::Stream& describer();
// JSON lines or server-sent events, on a clock.
stream::Stream& ticker(bool server_sent_events);
stream::Stream& byte_source();

}  // namespace fairlead::echo
