#pragma once

#include <filesystem>

namespace fairlead::server {

// The CPUs that this process may use: its affinity mask, capped by the quota of its cgroup and of those above it.
unsigned usable_cpus(const std::filesystem::path& root = "/");
// What may wait for slow readers by default: half of its cgroup's memory limit, and at most a quarter of the machine's.
size_t usual_buffer_budget(const std::filesystem::path& root = "/");

}  // namespace fairlead::server
