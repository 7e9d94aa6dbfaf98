#include "cli/program.h"

#include <fcntl.h>

#include <csignal>
#include <filesystem>
#include <format>
#include <stdexcept>

#include "net/descriptor.h"
#include "net/diagnostics.h"

namespace fairlead::cli {
namespace {

char** command_line = nullptr;

// Or a socket would get the number. Each is opened the wrong way round, so that to use it is still an error.
void fill_closed_standard_descriptors() {
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(number, F_GETFD) < 0) open("/dev/null", number == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

}  // namespace

int run_program(int argc, char** argv, const std::function<void(Flags&)>& declare) {
  constexpr int kFailure = 1;
  constexpr int kWrongUsage = 2;
  command_line = argv;
  fill_closed_standard_descriptors();
  std::signal(SIGPIPE, SIG_IGN);  // splice and the log have no MSG_NOSIGNAL
  try {
    return Flags::run(argc, argv, declare);
  } catch (const std::invalid_argument& error) {
    net::say(error.what());
    return kWrongUsage;
  } catch (const std::exception& error) {
    net::say(error.what());
    return kFailure;
  }
}

void hand_over_to(std::string_view name) {
  const std::string folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  for (const char* place : {"", "/../libexec/fairlead"}) {
    const std::string path = std::format("{}{}/{}", folder, place, name);
    execv(path.c_str(), command_line);
    if (errno != ENOENT) net::throw_errno("cannot run " + path);
  }
  throw std::runtime_error(std::format("cannot find {0} in {1} or {1}/../libexec/fairlead; install it", name, folder));
}

}  // namespace fairlead::cli
