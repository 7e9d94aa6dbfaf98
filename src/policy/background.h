#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace fairlead::policy {

// A thread for long computations, which starts with its first task. Where it shares a core with a worker, the worker
// comes first. libuv's pool will not do: a thread cannot regain its priority.
class Background {
 public:
  // The task before must have begun. The destructor waits for one that is running.
  void run(std::function<void()> task);

 private:
  void serve(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::function<void()> task_;
  std::jthread thread_;
};

}  // namespace fairlead::policy
