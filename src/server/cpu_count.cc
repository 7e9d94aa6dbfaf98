#include "server/cpu_count.h"

#include <uv.h>

#include <algorithm>
#include <fstream>
#include <string>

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

}  // namespace

// libuv reads the quota itself only from version 1.49.
unsigned usable_cpus(const fs::path& root) {
  unsigned cpus = uv_available_parallelism();
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    std::string_view rest = line;
    net::take_until(rest, ':');
    const std::string_view controllers = net::take_until(rest, ':');
    if (!controllers.empty() && !http::has_token(controllers, "cpu")) continue;
    fs::path cgroup = root / "sys/fs/cgroup" / controllers;
    cpus = capped_by(cgroup, cpus);
    for (const fs::path& part : fs::path(rest).relative_path()) cpus = capped_by(cgroup /= part, cpus);
  }
  return cpus;
}

}  // namespace fairlead::server
