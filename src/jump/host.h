#pragma once

#include "jump/options.h"

namespace fairlead::jump {

// Runs the jump host until a signal has drained it, or it has removed itself. Throws if it cannot start.
void run(Options options);

}  // namespace fairlead::jump
