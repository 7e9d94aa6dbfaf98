// Any bytes from a client, in HTTP/1.1 or HTTP/2, served by the echo backend. The first byte says how they are split.
#include <sys/socket.h>

#include <array>
#include <csignal>

#include "echo/echo.h"
#include "server/admission.h"

using namespace fairlead;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  static net::Loop loop;
  static echo::Echo service;
  std::signal(SIGPIPE, SIG_IGN);
  std::array<int, 2> ends{};
  if (size == 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) != 0) return 0;
  const net::Descriptor client(ends[0]);
  server::admit(net::Descriptor(ends[1]), {service, {}}, nullptr);

  const size_t step = size_t{bytes[0]} * 4 + 1;
  size_t sent = 1;
  int quiet_turns = 0;
  net::Timer turn([&] {
    if (sent < size) {
      ::send(client.get(), bytes + sent, std::min(step, size - sent), 0);
      sent += step;
    } else if (++quiet_turns == 3) {
      ::shutdown(client.get(), SHUT_WR);
    } else if (quiet_turns == 6) {
      loop.end_drain();
    } else if (quiet_turns == 9) {
      loop.stop();
    }
    turn.start({});
  });
  turn.start({});
  loop.run();
  loop.destroy_residents();
  return 0;
}
