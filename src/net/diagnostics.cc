#include "net/diagnostics.h"

#include <fmt/format.h>
#include <unistd.h>

#include <string>

#include "net/log_writer.h"

namespace fairlead::net {

void say(std::string_view message) {
  static LogWriter writer(STDERR_FILENO);
  std::string line = "fairlead: ";
  for (const char c : message) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < ' ' || byte == 0x7f) {
      line += fmt::format("\\x{:02x}", byte);
    } else {
      line += c;
    }
  }
  writer.write(line + '\n');
}

bool Throttle::lets_through() {
  const Time now = Loop::current().now();
  if (now < quiet_until_) return false;
  quiet_until_ = now + std::chrono::seconds(10);
  return true;
}

}  // namespace fairlead::net
