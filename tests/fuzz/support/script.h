#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/sandbox.h"
#include "support/target.h"

namespace fairlead::fuzz {

inline constexpr std::string_view kStepMark = "@@";

// One thing that the client or a backend does. README.md has the notation.
struct Step {
  enum class Action { send, end, close, stall, wait, drain };

  bool by_client() const { return who == 'c'; }

  uint8_t who;
  Action action;
  std::string bytes{};
  int seconds = 0;
};

std::vector<Step> read_script(std::string_view text);

// Returns whether the sender was sent something, or hung up on, before it had finished.
bool perform(const Step& step, Delivery delivery, Sandbox& sandbox);

}  // namespace fairlead::fuzz
