#pragma once

#include <functional>
#include <vector>

#include "jump/options.h"
#include "kube/objects.h"

namespace fairlead::jump {

struct Status {
  std::function<bool()> is_ready;
  std::function<std::vector<kube::Problem>()> problems;
};

// Sets up the jump host, and calls `run_loop`, which adds what it likes to the current loop and runs it. The loop stops
// once a signal has drained the host, or it has removed itself. Throws if it cannot start.
void run(Options options, const std::function<void(const Status&)>& run_loop);

}  // namespace fairlead::jump
