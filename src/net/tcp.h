#pragma once

#include "net/address.h"
#include "net/loop.h"

// What the kernel is told and asked about a TCP socket.
namespace fairlead::net::tcp {

// Sets what every TCP socket of ours has: no Nagle delay, and keep-alives. Accepted sockets inherit both.
void configure(int fd);
// The socket is writable only while less than `bytes` is unsent.
void limit_unsent(int fd, int bytes);
void reset_on_close(int fd);
// Resets it now. Its owner hears of an error, and still has to close it.
void disconnect(int fd);

// Never the same for two sockets. Zero if `fd` is none.
uint64_t id(int fd);
// An errno or zero, which the kernel then forgets.
int take_error(int fd);
Address local_address(int fd);
Address peer_address(int fd);
size_t unread(int fd);
size_t unsent(int fd);
size_t unacknowledged(int fd);
unsigned accept_queue_length(int listening);
// How long the peer has been silent while we retransmit. Zero if we are not retransmitting.
Duration silence(int fd);
Duration round_trip(int fd);

}  // namespace fairlead::net::tcp
