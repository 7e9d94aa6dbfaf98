#pragma once

#include <cstdlib>
#include <string>

namespace fairlead::net {

// Empty if it is not set.
inline std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

}  // namespace fairlead::net
