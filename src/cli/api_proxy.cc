#include <cstdlib>
#include <format>
#include <stdexcept>

#include "api_proxy/proxy.h"
#include "api_proxy/unix_socket.h"
#include "cli/admin_ports.h"
#include "cli/cluster_flags.h"
#include "cli/commands.h"
#include "cli/running.h"
#include "kube/resource.h"
#include "net/diagnostics.h"
#include "net/environment.h"
#include "net/file.h"
#include "net/joined.h"

namespace fairlead::cli {
namespace {

struct ApiProxyOptions {
  api_proxy::Options proxy;
  ListenOptions listen;
  AdminOptions admin;
  unsigned port = 8888;
  std::string unix_socket;
  std::string kubeconfig;
  std::string context;
  // For kubectl's sake: both are always so.
  bool append_server_path = true;
  net::Duration keepalive{};
};

std::vector<std::string> watched_namespaces(const std::vector<std::string>& flags) {
  const std::string text = flags.empty() ? net::environment("WATCH_NAMESPACE") : net::joined(flags, ",");
  std::vector<std::string> names;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view name = net::trim(net::take_until(rest, ','));
    if (name.empty()) continue;
    if (!kube::is_object_name(name)) throw std::invalid_argument(std::format("'{}' is not a namespace's name", name));
    names.emplace_back(name);
  }
  return names;
}

void put_between_slashes(std::string& prefix) {
  if (!prefix.starts_with('/')) prefix.insert(0, "/");
  if (!prefix.ends_with('/')) prefix += '/';
}

int run_api_proxy(ApiProxyOptions& options) {
  api_proxy::Options& proxy = options.proxy;
  proxy.namespaces = watched_namespaces(proxy.namespaces);
  put_between_slashes(proxy.gate.api_prefix);
  put_between_slashes(proxy.www_prefix);
  const bool on_socket_file = !options.unix_socket.empty();
  const std::string& host = proxy.gate.address;
  if (!on_socket_file) {
    auto& addresses = options.listen.certificates.empty() ? options.listen.plain : options.listen.tls;
    addresses.push_back(std::format("{}:{}", net::bracketed(host), options.port));
  }
  options.listen.workers = 1;

  const kube::Config cluster = kube::load_config(options.kubeconfig, options.context);
  net::Loop loop;
  Running running(options.listen, [&](const server::Settings& settings) {
    return std::make_unique<api_proxy::Proxy>(settings, proxy, cluster);
  });
  if (!on_socket_file && !running.first_address().is_loopback() && proxy.gate.token_file.empty()) {
    throw std::invalid_argument(std::format(
        "--address {} is not loopback, and whoever reaches it would act with our credentials; add --token-file", host));
  }
  const net::Address& own = running.first_address();
  const auto server = net::Address::parse_ip(cluster.server.host == "localhost" ? "127.0.0.1" : cluster.server.host,
                                             cluster.server.port);
  if (!on_socket_file && server &&
      (*server == own || (own.is_wildcard() && server->is_loopback() && server->port == own.port))) {
    throw std::runtime_error(
        std::format("the kubeconfig's server, {}, is this proxy itself; give the cluster's own with --kubeconfig",
                    cluster.server.text()));
  }
  admin::Subject subject{"api-proxy", [&] { return !running.draining(); }, {"http", "websocket", "spdy"}};
  if (const auto* files = running.certificates()) subject.certificates = [files] { return files->in_use(); };
  AdminPorts admin(options.admin, std::move(subject));
  running.drain_on_signals();
  running.announce();
  admin.start();
  running.start();
  std::optional<api_proxy::UnixSocket> socket_file;
  if (on_socket_file) {
    std::vector<server::Port> ports;
    ports.push_back({socket_file.emplace(options.unix_socket).take(), !options.listen.certificates.empty()});
    running.server().serve(std::move(ports));
    net::say("listening on " + options.unix_socket);
  }
  net::say("ready");
  loop.run();
  return 0;
}

void add_owner_kubeconfig(Flags& parent) {
  Flags flags = parent.command("kubeconfig", "Print a kubeconfig with which all that is created has an owner");
  auto& file = flags.keep<std::string>();
  auto& options = flags.keep<api_proxy::KubeconfigOptions>();
  auto& port = flags.keep<unsigned>();
  flags.value("--owner", "FILE", file, "The owner as the cluster has it, in YAML or JSON; - for standard input");
  flags.number("-p,--port", port, 1, 65535, "The proxy's port on localhost (default 8888)");
  flags.value("--server", "URL", options.server, "Or its whole URL");
  flags.value("--certificate-authority", "FILE", options.authority_file, "To verify an https:// proxy");
  flags.value("--token-file", "FILE", options.token_file, "For a proxy that needs a token");
  flags.action([&] {
    if (file.empty()) throw std::invalid_argument("name the owner with --owner FILE");
    if (options.server.empty()) options.server = std::format("http://localhost:{}", port == 0 ? 8888 : port);
    if (!options.server.starts_with("http://") && !options.server.starts_with("https://")) {
      throw std::invalid_argument("--server must be an http:// or https:// URL");
    }
    const auto owner = api_proxy::Owner::from_manifest(net::read_file(file == "-" ? "/dev/stdin" : file), file);
    net::show(api_proxy::kubeconfig_for(owner, options));
    return 0;
  });
}

}  // namespace

void add_api_proxy(Flags& program) {
  // Kubernetes sets it so in every pod beside a Service named fairlead.
  if (net::environment("FAIRLEAD_PORT").starts_with("tcp://")) unsetenv("FAIRLEAD_PORT");
  Flags flags = program.command("api-proxy", "Lend this process's access to the API server to local callers");
  auto& options = flags.keep<ApiProxyOptions>();
  api_proxy::Options& proxy = options.proxy;
  api_proxy::GateOptions& gate = proxy.gate;
  add_kubeconfig_flags(flags, options.kubeconfig, options.context);
  flags.number("-p,--port", options.port, 0, 65535, "Default 8888; 0 picks one");
  flags.value("--address", "IP", gate.address, "Default 127.0.0.1; any but loopback needs --token-file");
  flags.value("-u,--unix-socket", "PATH", options.unix_socket, "In place of the port, for this user only");
  flags.value("--token-file", "FILE", gate.token_file, "Callers must present it, as a bearer token or Basic password");
  flags.list("--cert", "FILE", options.listen.certificates, "Speak TLS, with this PEM chain");
  flags.list("--key", "FILE", options.listen.keys, "Its key");
  flags.list("--watch-namespace", "NAME", proxy.namespaces, "Watch only these (default: WATCH_NAMESPACE, or all)");
  flags.toggle("--no-cache", proxy.no_cache, "Forward every read");
  flags.toggle("--cache-secrets", proxy.cache_secrets, "Cache Secrets too");
  flags.number("--cache-size", proxy.cache_mib, 1, 1 << 20, "The cache's limit in MiB (default 256)");
  flags.duration("--cache-idle", proxy.cache_idle, "Drop a kind that is not read for this long");
  flags.toggle("--touch-owner", proxy.touch_owner, "Stamp an annotation on the owner when an owned object changes");
  flags.duration("--touch-interval", proxy.touch_interval, "The least time between two stamps on one owner");
  flags.value("--api-prefix", "PATH", gate.api_prefix, "Serve the API below this path");
  flags.list("--accept-hosts", "REGEX", gate.accept_hosts, "Host names to accept (default: loopback and --address)");
  flags.list("--accept-paths", "REGEX", gate.accept_paths, "Paths to accept (default: all)");
  flags.list("--reject-paths", "REGEX", gate.reject_paths, "Paths to refuse (default: none)");
  flags.list("--reject-methods", "REGEX", gate.reject_methods, "Methods to refuse (default: none)");
  flags.toggle("--disable-filter", gate.disable_filter, "Check no host, origin, path or method");
  flags.value("-w,--www", "DIR", proxy.www, "Also serve these files");
  flags.value("-P,--www-prefix", "PATH", proxy.www_prefix, "Below this path (default /static/)");
  flags.toggle("--append-server-path", options.append_server_path, "As in kubectl; always on");
  flags.duration("--keepalive", options.keepalive, "As in kubectl; TCP keep-alives are always on", true);
  flags.duration("--drain-timeout", options.listen.settings.drain_timeout, "How long streams may go on after SIGTERM",
                 true);
  add_admin_flags(flags, options.admin);
  flags.action([&options] { return run_api_proxy(options); });
  add_owner_kubeconfig(flags);
}

}  // namespace fairlead::cli
