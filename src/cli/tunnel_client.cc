#include "cli/commands.h"
#include "net/environment.h"
#include "tunnel/commands.h"

namespace fairlead::cli {
namespace {

struct ClientOptions {
  tunnel::Choice choice;
  tunnel::Login login;
  std::string basic_auth_file;
  std::string target;
  std::string port;
  std::vector<std::string> ports;
  bool json = false;
  bool install = false;
};

constexpr const char* kTargetHelp =
    "pod/NAME, svc/NAME, deploy/NAME, or a fixed target, SkyPilot cluster or pod by name";

Flags client_command(Flags& program, const std::string& name, const std::string& help, tunnel::Choice& choice) {
  Flags flags = program.command(name, help);
  flags.value("-n,--namespace", "NAME", choice.ns, "The namespace of the pods");
  flags.value("--server", "URL", choice.server, "In place of the last login's; FAIRLEAD_TOKEN replaces its token");
  flags.value("--ca", "FILE", choice.ca_file, "In place of the login's certificate authority");
  return flags;
}

void add_login(Flags& program, ClientOptions& options) {
  tunnel::Login& login = options.login;
  Flags flags =
      program.command("login", "Check a gateway, and remember it and a token, read from the terminal or stdin");
  flags.argument("URL", login.server, "With no scheme, https");
  flags.value("--ca", "FILE", options.choice.ca_file, "The authority of its certificate, in place of the system's");
  flags.value("--token-file", "FILE", login.token_file, "Read the token from here at each connection");
  flags.value("--token-command", "COMMAND", login.token_command, "Run this shell command for the token");
  flags.value("-n,--namespace", "NAME", login.ns, "For targets that name none");
  flags.value("--basic-auth-file", "FILE", options.basic_auth_file, "USER:PASSWORD for a proxy in front");
  flags.repeated("--header", "'NAME: VALUE'|@FILE", login.headers, "For a proxy in front; keep secrets in a file");
  flags.value("--cookie-file", "FILE", login.cookie_file, "Netscape cookies for a proxy in front");
  flags.action([&options] { return tunnel::log_in(options.login, options.choice.ca_file, options.basic_auth_file); });

  Flags logout = program.command("logout", "Forget a login");
  logout.argument("URL", login.server, "By default, the one in use", Flags::Need::optional);
  logout.action(
      [&login] { return tunnel::log_out(login.server.empty() ? net::environment("FAIRLEAD_SERVER") : login.server); });
}

}  // namespace

void add_tunnel_client(Flags& program) {
  auto& options = program.keep<ClientOptions>();
  add_login(program, options);

  Flags connect = client_command(program, "connect", "Join stdin and stdout to a pod's port, as ssh's ProxyCommand",
                                 options.choice);
  connect.argument("TARGET", options.target, kTargetHelp);
  connect.argument("PORT", options.port, "22 by default", Flags::Need::optional);
  connect.action([&options] { return tunnel::connect(options.choice, options.target, options.port); });

  Flags config =
      client_command(program, "ssh-config", "Print what ssh needs to reach NAME.NAMESPACE.fairlead", options.choice);
  config.toggle("--install", options.install, "Include it from ~/.ssh/config");
  config.action([&options] { return tunnel::ssh_config(options.choice, options.install); });

  Flags forward = client_command(program, "forward", "Forward ports on loopback to a pod", options.choice);
  forward.argument("TARGET", options.target, kTargetHelp);
  forward.arguments("PORTS", options.ports, "Each is [LOCAL:]PORT; a LOCAL of 0 picks one");
  forward.action([&options] { return tunnel::forward(options.choice, options.target, options.ports); });

  Flags targets = client_command(program, "targets", "List what you may reach", options.choice);
  targets.toggle("--json", options.json, "Print JSON");
  targets.action([&options] { return tunnel::list_targets(options.choice, options.json); });
}

}  // namespace fairlead::cli
