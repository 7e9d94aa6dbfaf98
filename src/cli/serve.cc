#include "cli/serve.h"

#include <csignal>
#include <stdexcept>

#include "cli/cluster_flags.h"
#include "cli/commands.h"
#include "cli/thrift.h"
#include "gateway_api/companion.h"
#include "ingress/controller.h"
#include "net/certificate_file.h"
#include "net/diagnostics.h"
#include "proxy/flag_routes.h"
#include "proxy/gateway.h"
#include "tunnel/service.h"

namespace fairlead::cli {
namespace {

std::unique_ptr<net::LogWriter> open_access_log(const std::string& destination) {
  if (destination == "off") return nullptr;
  if (destination == "stdout") return std::make_unique<net::LogWriter>(STDOUT_FILENO);
  return std::make_unique<net::LogWriter>(destination);
}

void add_tunnel_flags(Flags& flags, tunnel::Options& options) {
  flags.toggle("--tunnels", options.to_pods, "With --cluster: SSH and TCP to pods, for those who may port-forward");
  flags.list("--target", "NAME=HOST:PORT", options.targets, "A fixed target for the users of --token-file");
  flags.value("--token-file", "FILE", options.token_file, "Tunnel users, as token,user,uid,\"groups\"; reloaded");
  flags.list("--tunnel-host", "HOST", options.hosts, "Answer SkyPilot's paths on this host, ahead of its routes");
  flags.toggle("--port-forward-only", options.port_forward_only, "Reach pods only through the API server");
  flags.toggle("--dial-pods", options.dial_pods, "Outside the cluster: pods' addresses lead to pods from here too");
  flags.duration("--review-interval", options.review_interval, "How often a tunnel's rights are checked again");
  flags.duration("--resume-timeout", options.resume_timeout, "How long a tunnel waits for its client to come back");
  flags.value("--peer-listen", "ADDR", options.peer_listen, "Take resumes from other replicas on host:port");
  flags.value("--peer-address", "IP", options.peer_address,
              "Where they reach this one, if that is not --peer-listen's");
  flags.value("--peer-cert", "FILE", options.peer_certificate, "The certificate that all replicas share");
  flags.value("--peer-key", "FILE", options.peer_key, "Its key");
}

std::unique_ptr<tunnel::Service> open_tunnels(const ServeOptions& options, net::LogWriter* log) {
  tunnel::Options tunnels = options.tunnels;
  if (tunnels.to_pods && !options.objects.cluster) throw std::invalid_argument("--tunnels needs --cluster");
  if (!tunnels.enabled()) {
    if (tunnels.hosts.empty() && tunnels.peer_listen.empty()) return nullptr;
    throw std::invalid_argument("--tunnel-host and --peer-listen need --tunnels or --target");
  }
  tunnels.kubeconfig = options.objects.kubeconfig;
  tunnels.context = options.objects.context;
  tunnels.namespaces = options.objects.namespaces;
  return std::make_unique<tunnel::Service>(std::move(tunnels), log);
}

std::vector<admin::Problem> problems_of(const Running& gateway, const std::optional<ingress::Controller>& controller) {
  std::vector<admin::Problem> all;
  if (gateway.certificates()) {
    for (const std::string& problem : gateway.certificates()->problems()) all.push_back({"--cert", problem});
  }
  if (controller) {
    for (const kube::Problem& problem : controller->problems()) all.push_back({problem.place, problem.what});
  }
  return all;
}

int serve(ServeOptions& options) {
  if (options.routes.empty() && !has_source(options.objects) && !options.tunnels.enabled())
    throw std::invalid_argument("there are no routes; give --to URL, -f PATH, --cluster or --target");
  server::Settings& settings = options.listen.settings;
  std::ranges::transform(options.trusted_proxies, std::back_inserter(settings.trusted_proxies), net::Cidr::parse);
  if (options.proxy_protocol) settings.proxy_protocol_peers = settings.trusted_proxies;
  if (options.proxy_protocol && settings.trusted_proxies.empty()) {
    throw std::invalid_argument("--proxy-protocol needs --trusted-proxy, or any client could claim any address");
  }
  if (options.listen.plain.empty() && options.listen.tls.empty() && options.admin.addresses.empty()) {
    options.listen.plain = {"127.0.0.1:8080"};
    options.listen.tls = {"127.0.0.1:8443"};
    options.admin.addresses = {"127.0.0.1:9901"};
  }

  const proxy::RouteTable from_flags = flag_routes(options);
  net::Loop loop;
  const auto log = open_access_log(options.access_log);
  const auto tunnels = open_tunnels(options, log.get());
  Running gateway(options.listen, gateways(options, log.get()));
  if (tunnels) {
    gateway.server().with_services([&service = *tunnels](server::Service& each) {
      auto& worker = static_cast<proxy::Gateway&>(each);
      worker.built_in = service.endpoint_for(worker.client);
    });
  }
  std::shared_ptr<const proxy::RouteTable> in_use;
  std::optional<ingress::Controller> controller;
  admin::Subject subject = subject_of(gateway, in_use);
  subject.problems = [&] { return problems_of(gateway, controller); };
  AdminPorts admin(options.admin, std::move(subject));
  net::Counter reloads("route_reloads_total", "Route tables put in use, the first one included.");

  std::vector<uint16_t>& own_ports = options.objects.own_ports = gateway.ports(true);
  options.objects.tls_ports = gateway.ports(true);
  options.objects.plain_ports = gateway.ports(false);
  if (!own_ports.empty()) options.objects.https_port = own_ports[0];
  if (const unsigned port = options.listen.public_tls_port) options.objects.https_port = static_cast<uint16_t>(port);
  std::ranges::copy(gateway.ports(false), std::back_inserter(own_ports));
  if (tunnels && tunnels->peers) own_ports.push_back(tunnels->own_address().port);
  for (const net::Address& address : admin.addresses()) own_ports.push_back(address.port);

  gateway.drain_on_signals(options.shutdown_delay, [&controller](const std::function<void()>& done) {
    controller ? controller->resign(done) : done();
  });
  loop.on_signal(SIGHUP, [&log] {
    if (log) log->reopen();
  });
  gateway.announce();
  admin.start();
  if (options.listen.plain.empty() && options.listen.tls.empty() && !has_source(options.objects))
    net::say("there is no port for clients; beside --admin, give --listen or --listen-tls");
  std::optional<Thrift> until_ready(std::in_place);
  const auto publish = [&](const std::shared_ptr<proxy::RouteTable>& table) {
    table->flag_hosts = from_flags.flag_hosts;
    install(gateway, table);
    reloads.add();
    if (std::exchange(in_use, table) || gateway.draining()) return;
    loop.post([&] { until_ready.reset(); });  // once our caller has freed what it worked with
    gateway.start();
    net::say("ready");
  };
  if (has_source(options.objects)) {
    controller.emplace(std::move(options.objects), gateway_api::make_companion, publish);
    gateway.server().on_ports_refused = [&](const auto& ports) { controller->set_refused_ports(ports); };
  } else {
    publish(std::make_shared<proxy::RouteTable>());
  }
  loop.run();
  return 0;
}

}  // namespace

proxy::RouteTable flag_routes(const ServeOptions& options) {
  const auto authorities = net::read_certificates("--backend-ca", options.backend_authorities);
  std::shared_ptr<const net::TlsTrust> trust;
  return proxy::routes_from_flags(options.routes, [&] {
    if (!trust) trust = std::make_shared<net::TlsTrust>(authorities, net::TlsTrust::System::included);
    return trust;
  });
}

server::ServiceFactory gateways(const ServeOptions& options, net::LogWriter* log) {
  return [&options, log](const server::Settings& settings) {
    return std::make_unique<proxy::Gateway>(settings, options.connect_timeout, log);
  };
}

admin::Subject subject_of(const Running& gateway, const std::shared_ptr<const proxy::RouteTable>& table) {
  admin::Subject subject{"serve", [&] { return table && !gateway.draining(); }, proxy::stream_kinds()};
  subject.routes = [&table] { return table.get(); };
  if (gateway.certificates()) subject.certificates = [&gateway] { return gateway.certificates()->in_use(); };
  return subject;
}

void install(Running& gateway, const std::shared_ptr<const proxy::RouteTable>& table) {
  gateway.server().with_services([table](server::Service& each) { static_cast<proxy::Gateway&>(each).use(table); });
  gateway.open_ports(table->ports_to_open());
}

void add_serve(Flags& program) {
  Flags flags = program.command("serve", "Run the gateway");
  auto& options = flags.keep<ServeOptions>();
  flags.list("--to", "[[HOST][/PREFIX]=]URL", options.routes, "A route; the URL's path replaces the prefix");
  ingress::Options& objects = options.objects;
  add_object_flags(flags, objects);
  flags.value("--publish-service", "NS/NAME", objects.publish_service, "Put its addresses in each Ingress's status");
  flags.list("--publish-status-address", "ADDR", objects.publish_status_addresses, "Or these addresses");
  flags.value("--election-id", "NAME", objects.election_id, "The Lease that chooses which replica writes status");
  add_listen_flags(flags, options.listen);
  add_admin_flags(flags, options.admin);
  add_tunnel_flags(flags, options.tunnels);
  flags.duration("--shutdown-delay", options.shutdown_delay,
                 "After SIGTERM, be unready but accept until no client has come for this long", true);
  flags.list("--backend-ca", "FILE", options.backend_authorities, "Extra trust for https:// backends");
  flags.duration("--connect-timeout", options.connect_timeout, "For connecting to a backend");
  flags.number("--public-port", options.listen.public_port, 1, 65535,
               "What clients dial to reach --listen, if it differs");
  flags.number("--public-tls-port", options.listen.public_tls_port, 1, 65535, "The same for --listen-tls");
  flags.list("--trusted-proxy", "CIDR", options.trusted_proxies, "Believe forwarding headers from these addresses");
  flags.toggle("--proxy-protocol", options.proxy_protocol, "Expect a PROXY header from trusted proxies");
  flags.value("--access-log", "DEST", options.access_log, "stdout (default), a file, or off");
  flags.action([&options] { return serve(options); });
}

}  // namespace fairlead::cli
