#pragma once

#include <string_view>

namespace fairlead::ingress {

// Throws std::invalid_argument, naming the directive, unless this nginx text asks only for what we do anyway.
void require_harmless(std::string_view snippet);

}  // namespace fairlead::ingress
