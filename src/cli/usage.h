#pragma once

#include <string>
#include <vector>

namespace fairlead::cli {

// A command as it was declared. The man page and the completions are made from this, so they cannot drift from it.
struct Usage {
  struct Item {
    std::vector<std::string> names{};  // with their dashes; none for an argument
    std::string kind{};                // of its value; empty for a toggle
    std::string help{};
    std::string variable{};
    bool repeats = false;
    bool required = false;
  };

  // Visits this command, and then those below it.
  template <typename Visit>
  void for_each(const Visit& visit) const {
    visit(*this);
    for (const Usage& command : commands) command.for_each(visit);
  }

  std::string name{};
  std::string path{};  // such as `fairlead streams close`
  std::string help{};
  std::vector<Item> arguments{};
  std::vector<Item> flags{};
  std::vector<Usage> commands{};
};

std::string man_page(const Usage& program);
// Throws std::invalid_argument unless `shell` is bash, zsh or fish.
std::string completion_script(const Usage& program, const std::string& shell);

// Puts `prefix` before each character of `text` that is in `special`.
inline std::string with_escapes(const std::string& text, std::string_view special, std::string_view prefix = "\\") {
  std::string result;
  for (const char c : text) {
    if (special.contains(c)) result += prefix;
    result += c;
  }
  return result;
}

}  // namespace fairlead::cli
