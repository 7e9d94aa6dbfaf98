#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "net/file.h"
#include "net/private_file.h"
#include "tunnel/commands.h"

namespace fairlead::tunnel {
namespace {

// One word for the shell that ssh starts, after ssh has expanded its own tokens.
std::string shell_word(std::string_view text) {
  if (text.find_first_of("\r\n") != std::string_view::npos) throw std::invalid_argument("a value has a line break");
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? "'\\''" : c == '%' ? "%%" : std::string(1, c);
  return word + '\'';
}

std::string host_block(const Choice& choice) {
  std::string command = shell_word(std::filesystem::read_symlink("/proc/self/exe").string()) + " connect";
  if (!choice.server.empty()) command += " --server " + shell_word(server_name(server_url(choice.server)));
  if (!choice.ca_file.empty()) command += " --ca " + shell_word(std::filesystem::absolute(choice.ca_file).string());
  if (!choice.ns.empty()) command += " --namespace " + shell_word(choice.ns);
  return fmt::format(
      "Host *.fairlead\n"
      "  ProxyCommand {} -- '%h' %p\n"
      "  # The tunnel has its own keep-alives, and ssh's would give up while it resumes.\n"
      "  ServerAliveInterval 0\n"
      "  # Editors cannot answer a prompt about a new host. A key that changes is still refused.\n"
      "  StrictHostKeyChecking accept-new\n",
      command);
}

}  // namespace

int ssh_config(const Choice& choice, bool install) {
  const std::string block = host_block(choice);
  if (!install) {
    fmt::print("{}", block);
    return 0;
  }
  const std::filesystem::path folder = home_folder() / ".ssh";
  const std::string own = folder / "fairlead.conf";
  const std::string config = folder / "config";
  net::make_private_folder(folder);
  net::replace_file(own, "# Written by `fairlead ssh-config --install`, which will replace it.\n" + block);
  const std::string former = std::filesystem::exists(config) ? net::read_file(config) : "";
  // First, since an Include after a Host line would count only for that host.
  const std::string include = fmt::format("Include \"{}\"", own);
  if (std::ranges::count(net::lines_of(former), include) == 0)
    net::replace_file(config, include + "\n\n" + former, true);
  fmt::print("{} includes {}. Try: ssh USER@POD.NAMESPACE.fairlead\n", config, own);
  return 0;
}

}  // namespace fairlead::tunnel
