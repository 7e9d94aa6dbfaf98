#include "net/diagnostics.h"

#include <unistd.h>

#include <boost/locale/utf.hpp>
#include <cstdio>
#include <format>
#include <utility>

#include "net/descriptor.h"
#include "net/log_writer.h"

namespace fairlead::net {

std::string printable(std::string_view text) {
  namespace utf = boost::locale::utf;
  std::string safe;
  for (const char* at = text.begin(); at != text.end();) {
    const char* next = at;
    const utf::code_point point = utf::utf_traits<char>::decode(next, text.end());
    if (utf::is_valid_codepoint(point) && point >= ' ' && (point < 0x7f || point > 0x9f)) {
      safe.append(std::exchange(at, next), next);
    } else {
      safe += std::format("\\x{:02x}", static_cast<uint8_t>(*at++));
    }
  }
  return safe;
}

std::string_view shortened(std::string_view text, size_t most) {
  using Utf8 = boost::locale::utf::utf_traits<char>;
  size_t size = most;
  while (size < text.size() && size > 0 && most - size + 1 < Utf8::max_width && Utf8::is_trail(text[size])) --size;
  return text.substr(0, size);
}

void show(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
  if (std::ferror(stdout) != 0) throw_errno("cannot write all of the output");
}

void say(std::string_view message) {
  static LogWriter writer(STDERR_FILENO);
  writer.write("fairlead: " + printable(message) + '\n');
}

bool Throttle::lets_through() {
  const Time now = Loop::current().now();
  if (now < quiet_until_) return false;
  quiet_until_ = now + std::chrono::seconds(10);
  return true;
}

}  // namespace fairlead::net
