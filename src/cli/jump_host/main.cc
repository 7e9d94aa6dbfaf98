#include "cli/jump.h"
#include "cli/program.h"
#include "jump/host.h"

int main(int argc, char** argv) {
  using namespace fairlead;
  return cli::run_program(argc, argv, [](cli::Flags& program) { cli::declare_jump(program, jump::run); });
}
