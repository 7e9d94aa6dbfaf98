#include <format>

#include "cli/commands.h"
#include "net/diagnostics.h"
#include "net/joined.h"

namespace fairlead::cli {
namespace {

constexpr std::string_view kManualHead = R"(.TH FAIRLEAD 1 "" "fairlead {}" "User Commands"
.nh
.ad l
.SH NAME
fairlead \- a Kubernetes gateway for streams
.SH SYNOPSIS
.B fairlead
.IR COMMAND " [" FLAG ...]
.SH DESCRIPTION
{}
.PP
Each flag is also the variable named beside it, and the flag wins.
A flag that is followed by dots may be repeated.
Durations are written 500ms, 30s, 5m, 1h, or as bare seconds.
)";

constexpr std::string_view kManualTail = R"(.SH EXIT STATUS
0 for success, 1 for a failure, and 2 for wrong usage.
.SH SEE ALSO
The guides and the reference are in
.I share/doc/fairlead
under the installation's prefix, such as
.IR /usr .
)";

// The zero-width character keeps a leading dot or quote from being read as a request.
std::string roff_text(const std::string& text) {
  std::string result = "\\&";
  for (const char c : text) {
    if (c == '\\') {
      result += "\\e";
    } else if (c == '\'') {
      result += "\\(aq";
    } else if (c == '~') {
      result += "\\(ti";
    } else {
      result += c;
    }
  }
  return with_escapes(result, "-");
}

std::string roff_item(const Usage::Item& item) {
  std::string text = ".TP\n";
  if (!item.names.empty()) text += "\\fB" + roff_text(net::joined(item.names, ", ")) + "\\fR";
  if (!item.kind.empty()) text += (item.names.empty() ? "\\fI" : " \\fI") + roff_text(item.kind) + "\\fR";
  if (item.repeats) text += "...";
  if (!item.variable.empty()) text += " (" + item.variable + ")";
  return text + "\n" + roff_text(item.help) + "\n";
}

std::string roff_command(const Usage& command) {
  std::string text = ".SS " + roff_text(command.path);
  for (const Usage::Item& argument : command.arguments) {
    const std::string name = roff_text(argument.kind) + (argument.repeats ? "..." : "");
    text += argument.required ? " " + name : " [" + name + "]";
  }
  text += "\n" + roff_text(command.help) + "\n";
  for (const Usage::Item& argument : command.arguments) text += roff_item(argument);
  for (const Usage::Item& flag : command.flags) {
    if (flag.names.back() != "--help") text += roff_item(flag);
  }
  return text;
}

}  // namespace

std::string man_page(const Usage& program) {
  std::string page = std::format(kManualHead, FAIRLEAD_VERSION, roff_text(program.help));
  for (const Usage::Item& flag : program.flags) page += roff_item(flag);
  page += ".SH COMMANDS\n";
  for (const Usage& top : program.commands) top.for_each([&](const Usage& command) { page += roff_command(command); });
  return page.append(kManualTail);
}

void add_manual_and_completion(Flags& program) {
  Flags completion = program.command("completion", "Print the script that completes commands and flags in a shell");
  auto& shell = completion.keep<std::string>();
  completion.argument("SHELL", shell, "bash, zsh or fish");
  completion.action([completion, &shell] {
    net::show(completion_script(completion.usage(), shell));
    return 0;
  });

  Flags manual = program.command("manual", "Print the man page, for man -l -");
  manual.action([manual] {
    net::show(man_page(manual.usage()));
    return 0;
  });
}

}  // namespace fairlead::cli
