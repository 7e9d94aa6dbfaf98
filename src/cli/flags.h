#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cli/usage.h"
#include "net/loop.h"

namespace CLI {
class App;
}

namespace fairlead::cli {

// Declares one command. Each flag is also a FAIRLEAD_* variable. It keeps CLI11, which is slow to compile, in one file.
class Flags {
 public:
  // Parses the command line and runs the command that it names. std::invalid_argument means wrong usage.
  static int run(int argc, char** argv, const std::function<void(Flags& program)>& declare);

  Flags command(const std::string& name, const std::string& help);
  // What the command does, and its exit code. A chosen subcommand runs in its place.
  void action(std::function<int()> body);

  void value(const std::string& flag, const std::string& kind, std::string& into, const std::string& help);
  void number(const std::string& flag, unsigned& into, unsigned least, unsigned most, const std::string& help);
  // Both may be repeated. A list is also split at commas.
  void list(const std::string& flag, const std::string& kind, std::vector<std::string>& into, const std::string& help);
  void repeated(const std::string& flag, const std::string& kind, std::vector<std::string>& into,
                const std::string& help);
  void toggle(const std::string& flag, bool& into, const std::string& help);
  void duration(const std::string& flag, net::Duration& into, const std::string& help, bool zero_allowed = false);
  // For a flag whose variable may have been set for another command, with another meaning.
  void ignore_variable(const std::string& flag);

  enum class Need { required, optional };
  void argument(const std::string& name, std::string& into, const std::string& help, Need need = Need::required);
  void arguments(const std::string& name, std::vector<std::string>& into, const std::string& help);

  // Of the whole program, as declared so far.
  Usage usage() const;

  // Storage for the command's options, which lasts until its action returns.
  template <typename T>
  T& keep() {
    return *static_cast<T*>(kept().emplace_back(std::make_shared<T>()).get());
  }

 private:
  struct Program;
  Flags(CLI::App& app, Program& program) : app_(app), program_(program) {}
  std::vector<std::shared_ptr<void>>& kept();

  CLI::App& app_;
  Program& program_;
};

}  // namespace fairlead::cli
