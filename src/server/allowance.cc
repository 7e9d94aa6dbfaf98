#include "server/allowance.h"

#include <uv.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#include "http/head.h"
#include "net/ascii.h"

namespace fairlead::server {
namespace {

namespace fs = std::filesystem;

unsigned capped_by(const fs::path& cgroup, unsigned cpus) {
  long quota = 0;
  long period = 0;
  if (!(std::ifstream(cgroup / "cpu.max") >> quota >> period)) {
    std::ifstream(cgroup / "cpu.cfs_quota_us") >> quota;
    std::ifstream(cgroup / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return cpus;
  return static_cast<unsigned>(std::min<long>(cpus, (quota + period - 1) / period));
}

// The process's cgroups that may have `controller`, of either version, and those above them.
std::vector<fs::path> cgroups_with(std::string_view controller, const fs::path& root) {
  std::vector<fs::path> cgroups;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    std::string_view rest = line;
    net::take_until(rest, ':');
    const std::string_view controllers = net::take_until(rest, ':');
    if (!controllers.empty() && !http::has_token(controllers, controller)) continue;
    cgroups.push_back(root / "sys/fs/cgroup" / controllers);
    for (const fs::path& part : fs::path(rest).relative_path()) cgroups.push_back(cgroups.back() / part);
  }
  return cgroups;
}

}  // namespace

// libuv reads the quota itself only from version 1.49.
unsigned usable_cpus(const fs::path& root) {
  unsigned cpus = uv_available_parallelism();
  for (const fs::path& cgroup : cgroups_with("cpu", root)) cpus = capped_by(cgroup, cpus);
  return cpus;
}

size_t usual_buffer_budget(const fs::path& root) {
  size_t budget = uv_get_total_memory() / 4;
  for (const fs::path& cgroup : cgroups_with("memory", root)) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      if (size_t limit = 0; std::ifstream(cgroup / file) >> limit) budget = std::min(budget, limit / 2);
    }
  }
  return budget;
}

}  // namespace fairlead::server
