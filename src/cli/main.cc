#include "cli/commands.h"
#include "cli/program.h"

namespace fairlead::cli {
namespace {

void add_commands(Flags& program) {
  add_serve(program);
  add_check(program);
  add_jump(program);
  add_tunnel_client(program);
  add_streams(program);
  add_doctor(program);
  add_api_proxy(program);
  add_echo_and_demo(program);
  add_manual_and_completion(program);
}

}  // namespace
}  // namespace fairlead::cli

#ifdef __SANITIZE_THREAD__
// libuv closes its descriptors by a bare system call, so ThreadSanitizer takes a number's next use for a race.
extern "C" const char* __tsan_default_suppressions() {
  return "race_top:epoll_create1$\nrace_top:eventfd$\nrace_top:pipe2$\n";
}
#endif

int main(int argc, char** argv) { return fairlead::cli::run_program(argc, argv, fairlead::cli::add_commands); }
