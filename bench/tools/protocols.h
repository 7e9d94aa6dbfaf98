// Each function gives a socket, and its TLS state if any, to a new connection in the loop.
#pragma once

#include "load.h"

namespace bench {

Channel& add_http1_client(Loop& loop, int fd, SSL* tls, const Workload& workload);
Channel& add_http2_client(Loop& loop, int fd, SSL* tls, const Workload& workload);
void add_http1_backend(Loop& loop, int fd, SSL* tls, const Workload& workload);
void add_http2_backend(Loop& loop, int fd, SSL* tls, const Workload& workload);

}  // namespace bench
