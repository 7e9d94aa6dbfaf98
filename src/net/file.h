#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fairlead::net {

// The whole of a file of settings. Throws std::runtime_error, naming the path, if it is unreadable or over 16 MiB.
std::string read_file(const std::string& path);
// The same for what is open already.
std::string read_all(int fd, const std::string& name);

// The lines of a text as editors save it: without a byte order mark, line ends, or the blanks around each.
std::vector<std::string_view> lines_of(std::string_view text);

}  // namespace fairlead::net
