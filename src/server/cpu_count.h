#pragma once

#include <filesystem>

namespace fairlead::server {

// The CPUs that this process may use: its affinity mask, capped by the quota of its cgroup and of those above it.
unsigned usable_cpus(const std::filesystem::path& root = "/");

}  // namespace fairlead::server
