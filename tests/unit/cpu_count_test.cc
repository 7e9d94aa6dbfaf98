#include "server/cpu_count.h"

#include <gtest/gtest.h>
#include <unistd.h>
#include <uv.h>

#include <fstream>
#include <map>

namespace fairlead::server {
namespace {

unsigned cpus_with(const std::map<std::string, std::string>& files) {
  const auto root = std::filesystem::path(testing::TempDir()) / ("cgroups-" + std::to_string(getpid()));
  for (const auto& [name, content] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << content << '\n';
  }
  const unsigned cpus = usable_cpus(root);
  std::filesystem::remove_all(root);
  return cpus;
}

TEST(CpuCount, FollowsTheTightestQuotaAbove) {
  EXPECT_EQ(cpus_with({{"proc/self/cgroup", "0::/pod/app"},
                       {"sys/fs/cgroup/pod/cpu.max", "50000 100000"},
                       {"sys/fs/cgroup/pod/app/cpu.max", "max 100000"}}),
            1U);
}

TEST(CpuCount, ReadsCgroupV1) {
  EXPECT_EQ(cpus_with({{"proc/self/cgroup", "5:memory:/x\n4:cpu,cpuacct:/x"},
                       {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000"},
                       {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"}}),
            1U);
}

TEST(CpuCount, IsTheAffinityMaskWithNoQuota) {
  EXPECT_EQ(cpus_with({{"proc/self/cgroup", "0::/"}, {"sys/fs/cgroup/cpu.max", "max 100000"}}),
            uv_available_parallelism());
}

}  // namespace
}  // namespace fairlead::server
