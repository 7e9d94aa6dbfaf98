#pragma once

#include <functional>

#include "cli/admin_ports.h"
#include "cli/flags.h"
#include "jump/options.h"

namespace fairlead::cli {

// Both programs declare the command: `fairlead` to explain and check it, and `fairlead-jump` to run it.
void declare_jump(Flags& program, std::function<void(const jump::Options&, const AdminOptions&)> run);

}  // namespace fairlead::cli
