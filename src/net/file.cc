#include "net/file.h"

#include <fcntl.h>

#include <array>
#include <stdexcept>

#include "net/descriptor.h"

namespace fairlead::net {

std::string read_file(const std::string& path) {
  constexpr size_t kLimit = 16 * 1024 * 1024;
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string content;
  std::array<char, 16384> block;
  while (content.size() <= kLimit) {
    const ssize_t count = file ? ::read(file.get(), block.data(), block.size()) : -1;
    if (count < 0) throw_errno("cannot read " + path);
    if (count == 0) return content;
    content.append(block.data(), static_cast<size_t>(count));
  }
  throw std::runtime_error("cannot read " + path + ": it is larger than 16 MiB");
}

}  // namespace fairlead::net
