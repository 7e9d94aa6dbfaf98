#include <csignal>
#include <cstdlib>
#include <stdexcept>

#include "cli/commands.h"
#include "net/diagnostics.h"

namespace fairlead::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

void add_commands(Flags& program) {
  add_serve(program);
  add_check(program);
  add_tunnel_client(program);
  add_echo_and_demo(program);
}

}  // namespace
}  // namespace fairlead::cli

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);          // splice and the log have no MSG_NOSIGNAL
  setenv("UV_THREADPOOL_SIZE", "16", 0);  // by default, two slow DNS look-ups would hold up all others
  try {
    return fairlead::cli::Flags::run(argc, argv, fairlead::cli::add_commands);
  } catch (const std::invalid_argument& error) {
    fairlead::net::say(error.what());
    return fairlead::cli::kWrongUsage;
  } catch (const std::exception& error) {
    fairlead::net::say(error.what());
    return fairlead::cli::kFailure;
  }
}
