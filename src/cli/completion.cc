#include <algorithm>
#include <format>
#include <stdexcept>

#include "cli/usage.h"
#include "net/joined.h"

namespace fairlead::cli {
namespace {

bool takes_path(const Usage::Item& flag) {
  return flag.kind == "FILE" || flag.kind == "PATH" || flag.kind == "DIR" || flag.kind == "DEST";
}

// Bash splits words at `=`, so in `--flag=value` the flag is one or two words further back.
constexpr std::string_view kBashScript = R"sh(_fairlead() {{
  local path=fairlead word=$2 before=$3 each commands flags with_path with_value
  [[ $before != = ]] || before=${{COMP_WORDS[COMP_CWORD - 2]}}
  [[ $word != = ]] || word=
  for each in '' "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    [[ -z $each || " $commands" != *" $each "* ]] || path+=" $each"
    case $path in
{}    esac
  done
  COMPREPLY=()
  if [[ " $with_path" == *" $before "* ]]; then
    compopt -o default 2>/dev/null
  elif [[ " $with_value" != *" $before "* ]]; then
    [[ $word != -* ]] || commands=$flags
    mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$word")
  fi
}}
complete -F _fairlead fairlead
)sh";

std::string for_bash(const Usage& program) {
  std::string cases;
  program.for_each([&](const Usage& command) {
    std::string commands;
    std::string flags;
    std::string with_path;
    std::string with_value;
    for (const Usage& below : command.commands) commands += below.name + " ";
    for (const Usage::Item& flag : command.flags) {
      const std::string names = std::format("{} ", net::joined(flag.names, " "));
      flags += names;
      if (!flag.kind.empty()) (takes_path(flag) ? with_path : with_value) += names;
    }
    cases += std::format("      '{}') commands='{}' flags='{}' with_path='{}' with_value='{}' ;;\n", command.path,
                         commands, flags, with_path, with_value);
  });
  return std::format(kBashScript, cases);
}

std::string zsh_word(const std::string& text) { return '"' + with_escapes(text, "\"$`\\") + '"'; }

std::string zsh_function(std::string path) {
  std::ranges::replace(path, ' ', '_');
  return "_" + path;
}

std::string zsh_flags(const Usage& command) {
  std::string specs;
  for (const Usage::Item& flag : command.flags) {
    const bool has_value = !flag.kind.empty();
    const std::string value = std::format(":{}:{}", with_escapes(flag.kind, ":"), takes_path(flag) ? "_files" : " ");
    for (const std::string& name : flag.names) {
      const char* joint = name.starts_with("--") ? "=" : "+";
      specs += " \\\n    " + zsh_word(std::format("{}{}{}[{}]{}", flag.repeats ? "*" : "", name, has_value ? joint : "",
                                                  with_escapes(flag.help, "[]:\\"), has_value ? value : ""));
    }
  }
  return specs;
}

std::string for_zsh(const Usage& program) {
  std::string script = "#compdef fairlead\n";
  program.for_each([&](const Usage& command) {
    const std::string function = zsh_function(command.path);
    script += std::format("\n{}() {{\n  local context state state_descr line; local -A opt_args\n  _arguments{}",
                          function, zsh_flags(command));
    if (command.commands.empty()) {
      script += command.arguments.empty() ? "\n}\n" : " '*: : '\n}\n";
      return;
    }
    script += " '1: :->command' '*:: :->rest' && return\n  local -a commands=(\n";
    for (const Usage& below : command.commands) script += "    " + zsh_word(below.name + ":" + below.help) + "\n";
    script += std::format(R"sh(  )
  case $state in
    command) _describe command commands ;;
    rest) (( $+functions[{0}_$words[1]] )) && {0}_$words[1] ;;
  esac
}}
)sh",
                          function);
  });
  // It may be loaded from $fpath, or sourced.
  return script + "\nif [[ $funcstack[1] = _fairlead ]]; then _fairlead \"$@\"; else compdef _fairlead fairlead; fi\n";
}

constexpr std::string_view kFishScript = R"sh(function __fairlead_is
  set -l path fairlead
  for word in (commandline -opc)[2..]
    contains -- "$path $word"{}; and set path "$path $word"
  end
  test $path = $argv[1]
end
complete -c fairlead -f
{})sh";

std::string fish_word(const std::string& text) { return '\'' + with_escapes(text, "'\\") + '\''; }

std::string for_fish(const Usage& program) {
  std::string paths;
  std::string lines;
  program.for_each([&](const Usage& command) {
    paths += " " + fish_word(command.path);
    const std::string start = std::format("complete -c fairlead -n \"__fairlead_is '{}'\"", command.path);
    for (const Usage& below : command.commands) {
      lines += std::format("{} -a {} -d {}\n", start, below.name, fish_word(below.help));
    }
    for (const Usage::Item& flag : command.flags) {
      lines += start;
      for (const std::string& name : flag.names) {
        lines += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      }
      if (!flag.kind.empty()) lines += takes_path(flag) ? " -rF" : " -x";
      lines += " -d " + fish_word(flag.help) + "\n";
    }
  });
  return std::format(kFishScript, paths, lines);
}

}  // namespace

std::string completion_script(const Usage& program, const std::string& shell) {
  if (shell == "bash") return for_bash(program);
  if (shell == "zsh") return for_zsh(program);
  if (shell == "fish") return for_fish(program);
  throw std::invalid_argument(std::format("there is no completion for '{}'; name bash, zsh or fish", shell));
}

}  // namespace fairlead::cli
