#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <format>
#include <stdexcept>

#include "http/escapes.h"
#include "kube/node.h"
#include "kube/reach.h"
#include "net/ascii.h"
#include "net/diagnostics.h"
#include "net/environment.h"
#include "net/file.h"
#include "net/terminal.h"
#include "tunnel/commands.h"
#include "tunnel/credentials.h"
#include "tunnel/protocol.h"
#include "tunnel/remote.h"

namespace fairlead::tunnel {
namespace {

std::string read_authority(const std::string& source) {
  const bool is_inline = source.contains("-----BEGIN");
  const std::string text = is_inline ? net::as_text(source) : net::read_file(source);
  try {
    kube::trust_in(text.empty() ? " " : text);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error((is_inline ? "--ca" : source) + ": " + error.what());
  }
  // Only the certificates: the file may hold a key as well.
  std::string pem;
  bool inside = false;
  for (const std::string_view line : net::lines_of(text)) {
    inside |= line == "-----BEGIN CERTIFICATE-----";
    if (inside) pem.append(line) += '\n';
    inside &= line != "-----END CERTIFICATE-----";
  }
  return pem;
}

std::string token_from_environment() {
  const std::string token = net::environment("FAIRLEAD_TOKEN");
  return token.empty() ? "" : net::sole_line(net::as_text(token), "FAIRLEAD_TOKEN");
}

std::string ask_for_token() {
  if (std::string token = token_from_environment(); !token.empty()) return token;
  return isatty(STDIN_FILENO)
             ? net::sole_line(net::ask_unseen("Token: "), "the token")
             : net::sole_line(net::read_all(STDIN_FILENO, "standard input"), "the token on standard input");
}

void take_server(Login& login, const std::string& typed) {
  const kube::Url url = server_url(typed);
  login.server = server_name(url);
  if (!url.username.empty() || !url.password.empty()) login.basic_auth = url.username + ':' + url.password;
}

// For a file that later commands read, wherever they run.
std::string lasting_path(const std::string& path) {
  for (const char* fleeting : {"/dev/stdin", "/dev/fd/", "/proc/self/"}) {
    if (path.starts_with(fleeting))
      throw std::invalid_argument(path +
                                  " would be read at each connection; give a file that lasts, or pipe the token in");
  }
  return path.empty() ? path : std::filesystem::absolute(path).string();
}

}  // namespace

Login choose_login(const Choice& choice) {
  const std::vector<Login> logins = read_logins();
  if (choice.server.empty() && logins.empty()) throw std::runtime_error("not logged in; run `fairlead login URL`");
  const std::string& server = choice.server.empty() ? logins[0].server : choice.server;
  const auto stored = std::ranges::find(logins, server_name(server_url(server)), &Login::server);
  Login login = stored == logins.end() ? Login() : *stored;
  take_server(login, server);
  if (const std::string token = token_from_environment(); !token.empty()) {
    login.token = token;
    login.token_file.clear();
  }
  if (login.token.empty() && login.token_file.empty() && login.token_command.empty()) {
    throw std::runtime_error(
        std::format("not logged in to {0}; run `fairlead login {0}`, or set FAIRLEAD_TOKEN", login.server));
  }
  if (!choice.ca_file.empty()) login.ca = read_authority(choice.ca_file);
  if (!choice.ns.empty()) login.ns = choice.ns;
  return login;
}

int log_in(Login login, const std::string& ca_file, const std::string& basic_auth_file) {
  if (!login.token_file.empty() && !login.token_command.empty()) {
    throw std::invalid_argument("give --token-file or --token-command, not both");
  }
  take_server(login, std::string(login.server));
  read_logins();  // a file that cannot be changed is better found before the prompt
  if (!ca_file.empty()) login.ca = read_authority(ca_file);
  if (!basic_auth_file.empty()) login.basic_auth = net::sole_line(net::read_file(basic_auth_file), basic_auth_file);
  if (!basic_auth_file.empty() && !login.basic_auth.contains(':')) {
    throw std::runtime_error(basic_auth_file + " must hold USER:PASSWORD");
  }
  login.token_file = lasting_path(login.token_file);
  login.cookie_file = lasting_path(login.cookie_file);
  for (std::string& header : login.headers) {
    if (header.starts_with('@')) header = '@' + lasting_path(header.substr(1));
  }
  if (login.token_file.empty() && login.token_command.empty()) login.token = ask_for_token();

  net::Loop loop;
  Remote remote(login);
  const Remote::Answer identity = remote.await({std::string(kWhoAmIPath)});
  if (!identity.failure.empty()) throw std::runtime_error(identity.failure);
  // It names no target, so the gateway's 400 means that the upgrade got through.
  const Remote::Answer trial = remote.await({std::string(kTunnelPath), true});
  if (trial.status != 400) throw std::runtime_error(trial.failure);
  if (const std::string reached = server_name(remote.url()); reached != login.server) login.tls_server = reached;

  change_logins([&login](std::vector<Login>& logins) {
    std::erase_if(logins, [&login](const Login& old) { return old.server == login.server; });
    logins.insert(logins.begin(), login);
  });
  net::show(std::format("Logged in to {} as {}.\n", login.server,
                        net::printable(kube::parse_json(identity.body)["user"].text)));
  return 0;
}

int log_out(const std::string& server) {
  std::string report;
  change_logins([&](std::vector<Login>& logins) {
    const std::string name = server.empty() ? "" : server_name(server_url(server));
    const auto login = name.empty() ? logins.begin() : std::ranges::find(logins, name, &Login::server);
    if (login == logins.end()) throw std::runtime_error(name.empty() ? "not logged in" : "not logged in to " + name);
    report = std::format("Logged out of {}.\n", login->server);
    const bool was_in_use = login == logins.begin();
    logins.erase(login);
    if (was_in_use && !logins.empty()) report += std::format("Now using {}.\n", logins[0].server);
  });
  net::show(report);
  return 0;
}

int list_targets(const Choice& choice, bool json) {
  net::Loop loop;
  Remote remote(choose_login(choice));
  const auto answer = remote.await({std::format("{}?namespace={}", kTargetsPath, http::escape_component(choice.ns))});
  if (!answer.failure.empty()) throw std::runtime_error(answer.failure);
  if (json) {
    net::show(answer.body);
    return 0;
  }
  std::vector<std::array<std::string, 3>> rows{{"KIND", "NAMESPACE", "NAME"}};
  size_t width = rows[0][1].size();
  const kube::Node list = kube::parse_json(answer.body);
  for (const kube::Node& target : list["targets"].children) {
    rows.push_back({net::printable(target["kind"].text), net::printable(target["namespace"].text),
                    net::printable(target["name"].text)});
    width = std::max(width, rows.back()[1].size());
  }
  std::string table;
  for (const auto& [kind, ns, name] : rows) table += std::format("{:<8}  {:<{}}  {}\n", kind, ns, width, name);
  net::show(table);
  return 0;
}

}  // namespace fairlead::tunnel
