// Flags, their environment variables, and exit codes.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdlib>
#include <stdexcept>

#include "cli/options.h"
#include "net/ascii.h"
#include "net/diagnostics.h"
#include "net/number.h"

namespace fairlead::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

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
    throw std::invalid_argument(fmt::format("{}: '{}' is not a {}duration of at most a year, such as 500ms, 30s or 5m",
                                            flag, text, zero_allowed ? "" : "positive "));
  }
  return std::chrono::duration_cast<net::Duration>(std::chrono::duration<double>(seconds));
}

// Adds flags to one command. Each is also a FAIRLEAD_* variable.
class Flags {
 public:
  Flags(CLI::App& app, const std::string& command, const std::string& help)
      : app_(*app.add_subcommand(command, help)) {}

  bool chosen() const { return app_.parsed(); }

  template <typename T>
  CLI::Option* value(const std::string& flag, const std::string& kind, T& into, const std::string& help) {
    return finish(app_.add_option(flag, into, help), flag)->type_name(kind);
  }

  void list(const std::string& flag, const std::string& kind, std::vector<std::string>& into, const std::string& help) {
    value(flag, kind, into, help)->delimiter(',')->allow_extra_args(false);
  }

  void toggle(const std::string& flag, bool& into, const std::string& help) {
    finish(app_.add_flag(flag, into, help), flag);
  }

  void duration(const std::string& flag, net::Duration& into, const std::string& help, bool zero_allowed = false) {
    const auto assign = [=, &into](const std::string& text) { into = parse_duration(flag, text, zero_allowed); };
    const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(into).count();
    finish(app_.add_option_function<std::string>(flag, assign, fmt::format("{} (default {}s)", help, seconds)), flag)
        ->type_name("DURATION");
  }

 private:
  static CLI::Option* finish(CLI::Option* option, const std::string& flag) {
    std::string variable = "FAIRLEAD_" + flag.substr(flag.find("--") + 2);
    for (char& c : variable) c = c == '-' ? '_' : static_cast<char>(std::toupper(c));
    return option->envname(variable);
  }

  CLI::App& app_;
};

void add_listen_flags(Flags& flags, ListenOptions& options) {
  flags.list("--listen", "ADDR", options.plain, "Take HTTP/1.1 and HTTP/2 on host:port; port 0 picks one");
  flags.list("--listen-tls", "ADDR", options.tls, "The same over TLS");
  flags.list("--cert", "FILE", options.certificates, "A PEM chain, reloaded when it changes (default: self-signed)");
  flags.list("--key", "FILE", options.keys, "Its key; with several pairs, SNI chooses and the first is the default");
  flags.value("--workers", "N", options.workers, "Threads (default: the CPUs that this process may use)")
      ->check(CLI::Range(1, 1024));
  flags.duration("--drain-timeout", options.settings.drain_timeout, "How long streams may go on after SIGTERM", true);
  flags.duration("--head-timeout", options.settings.head_timeout, "For a handshake or a request's head");
  flags.duration("--idle-timeout", options.settings.idle_timeout, "For a client connection with no request or stream");
}

void add_object_flags(Flags& flags, ingress::Options& options) {
  flags.list("-f,--file", "PATH", options.files, "Kubernetes objects in a file or a folder, followed as they change");
  flags.toggle("--cluster", options.cluster, "Kubernetes objects from the cluster, found as kubectl finds it");
  flags.value("--kubeconfig", "FILE", options.kubeconfig,
              "In place of KUBECONFIG, ~/.kube/config or the pod's account");
  flags.value("--context", "NAME", options.context, "In place of the kubeconfig's current context");
  flags.list("--watch-namespace", "NAME", options.namespaces, "Only these namespaces of the cluster");
  flags.value("--ingress-class", "NAME", options.ingress_class, "The class to serve (default fairlead)");
  flags.value("--controller-class", "NAME", options.controller_class, "Also serve IngressClasses with this controller");
  flags.toggle("--watch-ingress-without-class", options.watch_ingress_without_class,
               "Also a cluster's classless Ingresses");
  flags.toggle("--enable-ssl-passthrough", options.enable_ssl_passthrough, "Let ssl-passthrough take effect");
  flags.value("--default-ssl-certificate", "NS/NAME", options.default_ssl_certificate, "The Secret for other names");
  flags.value("--default-backend-service", "NS/NAME", options.default_backend_service, "For what no route matches");
  flags.value("--configmap", "NS/NAME", options.configmap, "ingress-nginx's global settings");
  flags.value("--tcp-services-configmap", "NS/NAME", options.tcp_services_configmap, "TCP ports to forward");
}

int run(int argc, char** argv) {
  CLI::App app("A gateway for streams: kubectl exec, watches, WebSockets and gRPC through one port.", "fairlead");
  app.set_version_flag("--version", "fairlead " FAIRLEAD_VERSION);
  app.require_subcommand(0, 1);

  ServeOptions serve_options;
  std::vector<std::string> trusted_proxies;
  server::Settings& settings = serve_options.listen.settings;
  Flags serve_flags(app, "serve", "Run the gateway");
  serve_flags.list("--to", "[[HOST][/PREFIX]=]URL", serve_options.routes,
                   "A route; the URL's path replaces the prefix");
  ingress::Options& objects = serve_options.objects;
  add_object_flags(serve_flags, objects);
  serve_flags.value("--publish-service", "NS/NAME", objects.publish_service,
                    "Put its addresses in each Ingress's status");
  serve_flags.list("--publish-status-address", "ADDR", objects.publish_status_addresses, "Or these addresses");
  serve_flags.value("--election-id", "NAME", objects.election_id, "The Lease that chooses which replica writes status");
  add_listen_flags(serve_flags, serve_options.listen);
  serve_flags.list("--admin", "ADDR", serve_options.admin, "Answer /healthz and /readyz on host:port");
  serve_flags.list("--backend-ca", "FILE", serve_options.backend_authorities, "Extra trust for https:// backends");
  serve_flags.duration("--connect-timeout", serve_options.connect_timeout, "For connecting to a backend");
  serve_flags.list("--trusted-proxy", "CIDR", trusted_proxies, "Believe forwarding headers from these addresses");
  serve_flags.toggle("--proxy-protocol", serve_options.proxy_protocol, "Expect a PROXY header from trusted proxies");
  serve_flags.value("--access-log", "DEST", serve_options.access_log, "stdout (default), a file, or off");

  CheckOptions check_options;
  Flags check_flags(app, "check", "Say what serve would make of these objects; exit 1 if a route would not work");
  add_object_flags(check_flags, check_options.objects);
  check_flags.value("--url", "URL", check_options.urls, "Explain which route, rules and backend it gets")
      ->allow_extra_args(false);
  check_flags.toggle("--json", check_options.json, "Print JSON");
  check_flags.toggle("--annotations", check_options.annotations, "Print the reference of annotations");

  ListenOptions echo_options;
  Flags echo_flags(app, "echo", "Run a backend that speaks every kind of stream");
  add_listen_flags(echo_flags, echo_options);

  DemoOptions demo_options;
  Flags demo_flags(app, "demo", "Show each kind of stream going through a gateway; needs no cluster");
  demo_flags.value("--listen", "ADDR", demo_options.listen, "host:port (default 127.0.0.1:8080, or a free port)");
  demo_flags.toggle("--once", demo_options.once, "Exit after the tour");

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument(fmt::format("{}; see --help", error.what()));
  }
  std::ranges::transform(trusted_proxies, std::back_inserter(settings.trusted_proxies), net::Cidr::parse);
  if (serve_flags.chosen()) return serve(std::move(serve_options));
  if (check_flags.chosen()) return check(check_options);
  if (echo_flags.chosen()) return echo(std::move(echo_options));
  if (demo_flags.chosen()) return demo(demo_options);
  throw std::invalid_argument("name a command: serve, check, echo or demo; see --help");
}

}  // namespace
}  // namespace fairlead::cli

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);          // splice and the log have no MSG_NOSIGNAL
  setenv("UV_THREADPOOL_SIZE", "16", 0);  // by default, two slow DNS look-ups would hold up all others
  try {
    return fairlead::cli::run(argc, argv);
  } catch (const std::invalid_argument& error) {
    fairlead::net::say(error.what());
    return fairlead::cli::kWrongUsage;
  } catch (const std::exception& error) {
    fairlead::net::say(error.what());
    return fairlead::cli::kFailure;
  }
}
