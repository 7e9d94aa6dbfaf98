#include "server/allowance.h"

#include <gtest/gtest.h>
#include <unistd.h>
#include <uv.h>

#include <fstream>
#include <map>

namespace fairlead::server {
namespace {

using Files = std::map<std::string, std::string>;

auto allowed_with(const Files& files, auto allowance) {
  const auto root = std::filesystem::path(testing::TempDir()) / ("cgroups-" + std::to_string(getpid()));
  for (const auto& [name, content] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << content << '\n';
  }
  const auto allowed = allowance(root);
  std::filesystem::remove_all(root);
  return allowed;
}

unsigned cpus_with(const Files& files) { return allowed_with(files, usable_cpus); }
size_t budget_with(const Files& files) { return allowed_with(files, usual_buffer_budget); }

TEST(BufferBudget, IsHalfOfTheTightestLimitAbove) {
  EXPECT_EQ(budget_with({{"proc/self/cgroup", "0::/pod/app"},
                         {"sys/fs/cgroup/pod/memory.max", "2000000"},
                         {"sys/fs/cgroup/pod/app/memory.max", "max"}}),
            1000000U);
  EXPECT_EQ(budget_with({{"proc/self/cgroup", "5:memory:/x"}, {"sys/fs/cgroup/memory/memory.limit_in_bytes", "600"}}),
            300U);
}

TEST(BufferBudget, IsAQuarterOfTheMachineWithNoLimit) {
  EXPECT_EQ(budget_with({{"proc/self/cgroup", "5:memory:/"},
                         {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712"}}),
            uv_get_total_memory() / 4);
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
