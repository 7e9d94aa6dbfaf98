#pragma once

#include "stream/stream.h"

// What the echo backend can do. Each returns a new end, which is then given the request.
namespace fairlead::echo {

// Marks an answer as this backend's, with the HTTP version in which the request came.
inline void sign(http::Head& response, const http::Head& request) {
  response.add("Fairlead-Echo", name_of(request.version));
}

// Sends the body or the tunnel's bytes back as they come, which for gRPC is each message.
stream::Stream& mirror();
stream::Stream& websocket_mirror();
// Answers with what it was sent, as JSON.
stream::Stream& describer();
// JSON lines or server-sent events, on a clock.
stream::Stream& ticker(bool server_sent_events);
stream::Stream& byte_source();

}  // namespace fairlead::echo
