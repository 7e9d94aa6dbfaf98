#pragma once

#include <functional>
#include <string_view>

#include "cli/flags.h"

namespace fairlead::cli {

// All of main(): runs the command that the line names, and turns a failure into a message and an exit code.
int run_program(int argc, char** argv, const std::function<void(Flags& program)>& declare);

// Replaces this process with another of our programs, on the same command line. It is beside this one, or in
// ../libexec/fairlead. Throws std::runtime_error.
[[noreturn]] void hand_over_to(std::string_view name);

}  // namespace fairlead::cli
