#include <algorithm>
#include <format>
#include <stdexcept>

#include "net/ascii.h"
#include "net/diagnostics.h"
#include "net/file.h"
#include "net/private_file.h"
#include "tunnel/commands.h"

namespace fairlead::tunnel {
namespace {

constexpr std::string_view kAcceptNewHosts =
    "  # Editors cannot answer a prompt about a new host. A key that changes is still refused.\n"
    "  StrictHostKeyChecking accept-new\n";
constexpr std::string_view kOwnFile = "~/.ssh/fairlead.conf";

// One word for the shell that ssh starts, after ssh has expanded its own tokens.
std::string shell_word(std::string_view text) {
  if (text.find_first_of("\r\n") != std::string_view::npos) throw std::invalid_argument("a value has a line break");
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? "'\\''" : c == '%' ? "%%" : std::string(1, c);
  return word + '\'';
}

// Whether a line of `config` has that keyword, in lower case, and one of those values.
bool has_line(std::string_view config, std::string_view keyword, std::initializer_list<std::string_view> values) {
  return std::ranges::any_of(net::lines_of(config), [&](std::string_view line) {
    if (!net::starts_with_nocase(line, keyword)) return false;
    line.remove_prefix(std::min(line.find_first_not_of(" \t=\"", keyword.size()), line.size()));
    line = net::trim(line.substr(0, line.find_first_of("\"#")));
    return std::ranges::any_of(values, [&](std::string_view value) { return net::equals_nocase(line, value); });
  });
}

std::string host_block(const Choice& choice) {
  if (choice.ca_file.contains("-----BEGIN")) throw std::invalid_argument("for ssh, --ca must name a file");
  std::string command = shell_word(std::filesystem::read_symlink("/proc/self/exe").string()) + " connect";
  if (!choice.server.empty()) command += " --server " + shell_word(server_name(server_url(choice.server)));
  if (!choice.ca_file.empty()) command += " --ca " + shell_word(std::filesystem::absolute(choice.ca_file).string());
  if (!choice.ns.empty()) command += " --namespace " + shell_word(choice.ns);
  return std::format(
      "Host *.fairlead\n"
      "  ProxyCommand {} -- '%h' %p\n"
      "  # The tunnel has its own keep-alives, and ssh's would give up while it resumes.\n"
      "  ServerAliveInterval 0\n",
      command);
}

}  // namespace

int ssh_config(const Choice& choice, bool install) {
  const std::string block = host_block(choice);
  if (!install) {
    net::show(std::format("{}{}", block, kAcceptNewHosts));
    return 0;
  }
  const std::filesystem::path folder = home_folder() / ".ssh";
  const std::string own = folder / "fairlead.conf";
  const std::string config = folder / "config";
  net::make_private_folder(folder);
  const std::string former = std::filesystem::exists(config) ? net::read_file(config) : "";
  // Ours is read first, and so would win.
  const bool is_stricter = has_line(former, "stricthostkeychecking", {"yes", "true", "ask"});
  net::replace_file(own, std::format("# Written by `fairlead ssh-config --install`, which will replace it.\n{}{}",
                                     block, is_stricter ? "" : kAcceptNewHosts));
  // First, since an Include after a Host line would count only for that host.
  if (!has_line(former, "include", {kOwnFile, own, "fairlead.conf"}))
    net::replace_file(config, std::format("Include {}\n\n{}", kOwnFile, former), true);
  if (is_stricter) net::show("Your own StrictHostKeyChecking stays in force.\n");
  net::show(std::format("{} includes {}. Try: ssh USER@POD.NAMESPACE.fairlead\n", config, own));
  return 0;
}

}  // namespace fairlead::tunnel
