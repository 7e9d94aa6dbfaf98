#pragma once

#include "http/head.h"
#include "net/buffer.h"

namespace fairlead::http {

// What this hop says about its own connection.
enum class Persistence : uint8_t { implied, keep_alive, close };

// How to frame a body that is about to be sent. Only chunks can carry trailers, so they win over a known length
// when trailers are announced.
Framing choose_framing(const Head& head, bool peer_knows_chunks);

// Serialises afresh: no byte of the sender's framing is passed on.
void write_head(const Head& head, Framing framing, Persistence persistence, net::Buffer& out);
// The last chunk. `trailers` may be null.
void write_last_chunk(const Head* trailers, net::Buffer& out);

}  // namespace fairlead::http
