#include "net/terminal.h"

#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <print>

#include "net/descriptor.h"

namespace fairlead::net {

// getpass() and OpenSSL's prompt leave the line to the terminal, which cuts it at 4,095 bytes. Tokens can be longer.
std::string ask_unseen(std::string_view prompt) {
  termios usual{};
  if (tcgetattr(STDIN_FILENO, &usual) != 0) throw_errno("cannot use the terminal");
  termios quiet = usual;
  quiet.c_lflag &= ~static_cast<tcflag_t>(ECHO | ICANON | ISIG);
  quiet.c_cc[VMIN] = 1;
  quiet.c_cc[VTIME] = 0;
  tcsetattr(STDIN_FILENO, TCSAFLUSH, &quiet);
  std::print(stderr, "{}", prompt);
  std::string line;
  cc_t key = 0;
  while (::read(STDIN_FILENO, &key, 1) == 1 && key != '\n' && key != '\r' && key != usual.c_cc[VEOF] &&
         key != usual.c_cc[VINTR]) {
    if (key == usual.c_cc[VKILL]) {
      line.clear();
    } else if (key != usual.c_cc[VERASE]) {
      line += static_cast<char>(key);
    } else if (!line.empty()) {
      line.pop_back();
    }
  }
  tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual);  // the rest of a paste is not for the shell
  std::print(stderr, "\n");
  if (key != usual.c_cc[VINTR]) return line;
  std::raise(SIGINT);
  return {};
}

}  // namespace fairlead::net
