#include "net/file.h"

#include <fcntl.h>

#include <array>
#include <stdexcept>

#include "net/ascii.h"
#include "net/descriptor.h"

namespace fairlead::net {

std::string read_file(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw_errno("cannot read " + path);
  return read_all(file.get(), path);
}

std::string read_all(int fd, const std::string& name) {
  constexpr size_t kLimit = 16 * 1024 * 1024;
  std::string content;
  std::array<char, 16384> block;
  while (content.size() <= kLimit) {
    const ssize_t count = ::read(fd, block.data(), block.size());
    if (count < 0) throw_errno("cannot read " + name);
    if (count == 0) return content;
    content.append(block.data(), static_cast<size_t>(count));
  }
  throw std::runtime_error("cannot read " + name + ": it is larger than 16 MiB");
}

std::vector<std::string_view> lines_of(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
    lines.push_back(trim(line));
  }
  return lines;
}

}  // namespace fairlead::net
