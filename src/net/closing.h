#pragma once

#include <memory>

#include "net/socket.h"

namespace fairlead::net {

enum class Farewell {
  // The peer has nothing more to send: flush and close.
  prompt,
  // The peer may still be sending, and closing on unread input would reset the connection before it has read our
  // last words. Flush, send FIN, and discard its input for a while.
  lingering,
  // Send what we have, briefly, and then RST.
  abort,
};

// Takes over a socket whose owner is done with it.
void close_socket(std::unique_ptr<Socket> socket, Farewell farewell);
// Whether any that this thread has given up still has bytes for its peer.
bool closing_sockets_owe_bytes();

}  // namespace fairlead::net
