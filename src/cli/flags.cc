#include "cli/flags.h"

#include <CLI/CLI.hpp>
#include <format>
#include <map>
#include <sstream>
#include <stdexcept>

#include "net/ascii.h"
#include "net/diagnostics.h"
#include "net/number.h"

namespace fairlead::cli {
namespace {

net::Duration parse_duration(const std::string& flag, std::string_view text, bool zero_allowed) {
  constexpr double kYear = 365 * 24 * 3600;
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string unit = net::to_lower(text.substr(digits));
  const double scale = unit.empty() || unit == "s" ? 1
                       : unit == "ms"              ? 0.001
                       : unit == "m"               ? 60
                       : unit == "h"               ? 3600
                                                   : 0;
  const double seconds = net::parse_number<double>(text.substr(0, digits)).value_or(-1) * scale;
  if (scale == 0 || seconds < 0 || seconds > kYear || (seconds == 0 && !zero_allowed)) {
    throw std::invalid_argument(std::format("{}: '{}' is not a {}duration of at most a year, such as 500ms, 30s or 5m",
                                            flag, text, zero_allowed ? "" : "positive "));
  }
  return std::chrono::duration_cast<net::Duration>(std::chrono::duration<double>(seconds));
}

CLI::Option* with_variable(CLI::Option* option, const std::string& flag) {
  std::string variable = "FAIRLEAD_" + flag.substr(flag.find("--") + 2);
  for (char& c : variable) c = c == '-' ? '_' : static_cast<char>(std::toupper(c));
  return option->envname(variable);
}

template <typename T>
CLI::Option* add_flag(CLI::App& app, const std::string& flag, const std::string& kind, T& into,
                      const std::string& help) {
  return with_variable(app.add_option(flag, into, help), flag)->type_name(kind);
}

Usage usage_of(const CLI::App& app, const std::string& path) {
  Usage usage{.name = app.get_name(), .path = path, .help = app.get_description()};
  for (const CLI::Option* option : app.get_options()) {
    Usage::Item item{.help = option->get_description(), .variable = option->get_envname()};
    item.repeats = option->get_items_expected_max() > 1;
    if (option->get_positional()) {
      item.kind = option->get_name(true);
      item.required = option->get_required();
      usage.arguments.push_back(std::move(item));
      continue;
    }
    for (const std::string& name : option->get_snames()) item.names.push_back("-" + name);
    for (const std::string& name : option->get_lnames()) item.names.push_back("--" + name);
    if (option->get_items_expected_min() > 0) item.kind = option->get_type_name();
    usage.flags.push_back(std::move(item));
  }
  for (const CLI::App* command : app.get_subcommands({})) {
    usage.commands.push_back(usage_of(*command, path + " " + command->get_name()));
  }
  return usage;
}

}  // namespace

struct Flags::Program {
  std::map<const CLI::App*, std::function<int()>> actions;
  std::vector<std::shared_ptr<void>> kept;
};

int Flags::run(int argc, char** argv, const std::function<void(Flags&)>& declare) {
  Program program;
  CLI::App app("A gateway for streams: kubectl exec, watches, WebSockets, gRPC and SSH through one port.", "fairlead");
  app.set_version_flag("--version", "fairlead " FAIRLEAD_VERSION);
  Flags root(app, program);
  declare(root);
  const auto answer = [&app](const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    net::show(text.view());
    return 0;
  };
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return answer(request);
  } catch (const CLI::ParseError& error) {
    // A command's own mistakes are found before these flags of the outer ones are acted on.
    if (app.get_version_ptr()->count() > 0) return answer(CLI::CallForVersion(app.version(), 0));
    for (const CLI::App* outer = &app; !outer->get_subcommands().empty(); outer = outer->get_subcommands().front()) {
      if (outer->get_help_ptr()->count() > 0) return answer(CLI::CallForHelp());
    }
    throw std::invalid_argument(std::format("{}; see --help", error.what()));
  }
  const CLI::App* chosen = &app;
  while (!chosen->get_subcommands().empty()) chosen = chosen->get_subcommands().front();
  if (!program.actions.contains(chosen)) throw std::invalid_argument("name a command, such as serve; see --help");
  return program.actions[chosen]();
}

Flags Flags::command(const std::string& name, const std::string& help) {
  app_.require_subcommand(0, 1);
  // A command within a command also takes the outer one's flags, on either side of its name.
  CLI::App* command = app_.add_subcommand(name, help)->fallthrough(app_.get_parent() != nullptr);
  // Without such a callback, CLI11 also reads the variables of commands that were not chosen, after the flags.
  return {*command->parse_complete_callback([] {}), program_};
}

Usage Flags::usage() const {
  const CLI::App* root = &app_;
  while (root->get_parent()) root = root->get_parent();
  return usage_of(*root, root->get_name());
}

void Flags::action(std::function<int()> body) { program_.actions[&app_] = std::move(body); }

std::vector<std::shared_ptr<void>>& Flags::kept() { return program_.kept; }

void Flags::value(const std::string& flag, const std::string& kind, std::string& into, const std::string& help) {
  add_flag(app_, flag, kind, into, help);
}

void Flags::number(const std::string& flag, unsigned& into, unsigned least, unsigned most, const std::string& help) {
  add_flag(app_, flag, "N", into, help)->check(CLI::Range(least, most).description(std::format("{}..{}", least, most)));
}

void Flags::list(const std::string& flag, const std::string& kind, std::vector<std::string>& into,
                 const std::string& help) {
  add_flag(app_, flag, kind, into, help)->delimiter(',')->allow_extra_args(false);
}

void Flags::repeated(const std::string& flag, const std::string& kind, std::vector<std::string>& into,
                     const std::string& help) {
  add_flag(app_, flag, kind, into, help)->allow_extra_args(false);
}

void Flags::toggle(const std::string& flag, bool& into, const std::string& help) {
  with_variable(app_.add_flag(flag, into, help), flag);
}

void Flags::duration(const std::string& flag, net::Duration& into, const std::string& help, bool zero_allowed) {
  const auto assign = [=, &into](const std::string& text) { into = parse_duration(flag, text, zero_allowed); };
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(into).count();
  const std::string described = seconds == 0 ? help : std::format("{} (default {}s)", help, seconds);
  with_variable(app_.add_option_function<std::string>(flag, assign, described), flag)->type_name("DURATION");
}

void Flags::ignore_variable(const std::string& flag) { app_.get_option(flag)->envname(""); }

void Flags::argument(const std::string& name, std::string& into, const std::string& help, Need need) {
  // As from a variable that is not set, which must not pass for leaving the argument out.
  const auto is_filled = [](const std::string& text) { return std::string(text.empty() ? "it is empty" : ""); };
  app_.add_option(name, into, help)->type_name("")->required(need == Need::required)->check(is_filled);
}

void Flags::arguments(const std::string& name, std::vector<std::string>& into, const std::string& help) {
  app_.add_option(name, into, help)->type_name("")->required();
}

}  // namespace fairlead::cli
