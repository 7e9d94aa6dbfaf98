#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "net/loop.h"

namespace fairlead::kube {

// Runs a program beside the loop and gathers its output. It has no input, and shares our stderr. Destroying this
// kills it.
class ChildProcess final : net::Watcher {
 public:
  // Called from the loop; `failure` is empty if it exited with 0.
  using OnExit = std::function<void(const std::string& output, const std::string& failure)>;

  // `environment` is added to ours. Throws std::system_error if it cannot be started.
  ChildProcess(std::vector<std::string> command, std::vector<std::string> environment, net::Duration limit,
               OnExit on_exit);
  ~ChildProcess();

 private:
  void on_events(uint32_t) override;
  void await_exit();
  void stop();
  void finish(const std::string& failure);

  OnExit on_exit_;
  pid_t pid_ = 0;
  int status_ = 0;
  net::Descriptor pipe_;
  std::string output_;
  net::Timer poll_{[this] { await_exit(); }};
  net::Timer deadline_{[this] { finish("it did not finish in time"); }};
};

}  // namespace fairlead::kube
