#pragma once

#include <string>
#include <string_view>

namespace fairlead::net {

// Reads a line, of any length, from the terminal on standard input, and does not show it.
std::string ask_unseen(std::string_view prompt);

}  // namespace fairlead::net
