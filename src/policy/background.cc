#include "policy/background.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <utility>

namespace fairlead::policy {
namespace {

// Such a thread keeps a tenth of a core beside a busy worker, so logins still get through. Since Linux 6.12, a worker
// that wakes takes the core at once only from a thread with a longer slice than its own.
void give_way() {
  struct {
    uint32_t size = 48;
    uint32_t policy = SCHED_BATCH;
    uint64_t flags = 0;
    int32_t niceness = nice(10);  // on Linux, of this thread alone
    uint32_t priority = 0;
    uint64_t slice_ns = 5'000'000;
    uint64_t deadline = 0;
    uint64_t period = 0;
  } attributes;  // sched_setattr(2)'s, which the C library does not declare
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace

void Background::run(std::function<void()> task) {
  {
    const std::lock_guard lock(mutex_);
    task_ = std::move(task);
  }
  wake_.notify_one();
  if (!thread_.joinable()) thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
}

void Background::serve(const std::stop_token& stop) {
  give_way();
  std::unique_lock lock(mutex_);
  while (wake_.wait(lock, stop, [this] { return task_ != nullptr; })) {
    const std::function<void()> task = std::exchange(task_, nullptr);
    lock.unlock();
    task();
    lock.lock();
  }
}

}  // namespace fairlead::policy
