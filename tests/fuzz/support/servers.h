#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fairlead::fuzz {

// The file that each of several kinds of server would take a request target for. Written without http/path.h.
std::vector<std::string> paths_served_for(std::string_view target);

// On whole segments.
bool is_under(std::string_view path, std::string_view folder);

}  // namespace fairlead::fuzz
