#pragma once

#include <string_view>

namespace fairlead::net {

// Prints `fairlead: MESSAGE` on stderr as one line, from any thread, without blocking.
void say(std::string_view message);

}  // namespace fairlead::net
