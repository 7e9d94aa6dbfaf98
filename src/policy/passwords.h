#pragma once

#include <string>
#include <string_view>

namespace fairlead::policy {

// Null if an htpasswd hash can be checked, and otherwise why not: its scheme is unknown, or its cost is so high that
// checking it would deny service to others.
const char* problem_with_hash(std::string_view hash);

// May take a second: not for a worker's own thread.
bool password_matches(const std::string& password, const std::string& hash);

}  // namespace fairlead::policy
