#pragma once

#include <string>

namespace fairlead::net {

// The whole of a file of settings. Throws std::runtime_error, naming the path, if it is unreadable or over 16 MiB.
std::string read_file(const std::string& path);

}  // namespace fairlead::net
