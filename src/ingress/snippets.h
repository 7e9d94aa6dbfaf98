#pragma once

#include <string_view>

#include "ingress/settings.h"

namespace fairlead::ingress {

// Where nginx would put the text. What an annotation says overrides an outer one.
enum class Snippet : uint8_t { outer, location, auth_call };

// Throws std::invalid_argument, naming the directive, unless each is applied or asks only for what we do anyway.
void apply_snippet(std::string_view snippet, Snippet place, Settings& settings);

}  // namespace fairlead::ingress
