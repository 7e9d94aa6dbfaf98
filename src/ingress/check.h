#pragma once

#include <string>
#include <vector>

#include "ingress/options.h"

namespace fairlead::ingress {

// Prints the migration report or, given `urls`, what becomes of each. Returns the exit code. Runs a loop of its own,
// and throws as Controller does.
int check(const Options& options, MakeCompanion make_companion, const std::vector<std::string>& urls, bool json);

// The Markdown of docs/annotations.md.
std::string annotation_reference();

}  // namespace fairlead::ingress
