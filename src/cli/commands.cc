#include <fmt/format.h>

#include <csignal>
#include <ranges>
#include <stdexcept>

#include "admin/admin.h"
#include "cli/running.h"
#include "demo/tour.h"
#include "echo/echo.h"
#include "ingress/check.h"
#include "ingress/controller.h"
#include "net/diagnostics.h"
#include "net/file.h"
#include "proxy/flag_routes.h"
#include "proxy/gateway.h"

namespace fairlead::cli {
namespace {

std::vector<net::Owned<X509>> load_authorities(const std::vector<std::string>& paths) {
  std::vector<net::Owned<X509>> authorities;
  for (const std::string& path : paths) {
    const std::string pem = net::read_file(path);
    try {
      std::ranges::move(net::parse_certificates(pem), std::back_inserter(authorities));
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(fmt::format("--backend-ca {}: {}", path, error.what()));
    }
  }
  return authorities;
}

proxy::RouteTable flag_routes(const ServeOptions& options) {
  const auto authorities = load_authorities(options.backend_authorities);
  std::shared_ptr<const net::TlsTrust> trust;
  return proxy::routes_from_flags(options.routes, [&] {
    if (!trust) trust = std::make_shared<net::TlsTrust>(authorities, net::TlsTrust::System::included);
    return trust;
  });
}

std::unique_ptr<net::LogWriter> open_access_log(const std::string& destination) {
  if (destination == "off") return nullptr;
  if (destination == "stdout") return std::make_unique<net::LogWriter>(STDOUT_FILENO);
  return std::make_unique<net::LogWriter>(destination);
}

server::ServiceFactory gateways(const ServeOptions& options, net::LogWriter* log) {
  return [&options, log](const server::Settings& settings) {
    return std::make_unique<proxy::Gateway>(settings, options.connect_timeout, log);
  };
}

void install(Running& gateway, const std::shared_ptr<const proxy::RouteTable>& table) {
  gateway.server().with_services([table](server::Service& each) { static_cast<proxy::Gateway&>(each).use(table); });
  const auto ports = std::views::keys(table->tcp_services);
  gateway.server().open_tcp_ports(gateway.first_address(), {ports.begin(), ports.end()});
}

std::unique_ptr<server::Service> make_echo(const server::Settings& settings) {
  return std::make_unique<echo::Echo>(settings);
}

bool has_source(const ingress::Options& objects) { return objects.cluster || !objects.files.empty(); }

std::string demo_address() {
  try {
    return net::BoundSocket::listen_on("127.0.0.1:8080").address.text();
  } catch (const std::system_error&) {
    return "127.0.0.1:0";
  }
}

}  // namespace

int serve(ServeOptions options) {
  if (options.routes.empty() && !has_source(options.objects))
    throw std::invalid_argument("there are no routes; give --to URL, -f PATH or --cluster");
  server::Settings& settings = options.listen.settings;
  if (options.proxy_protocol) settings.proxy_protocol_peers = settings.trusted_proxies;
  if (options.proxy_protocol && settings.trusted_proxies.empty()) {
    throw std::invalid_argument("--proxy-protocol needs --trusted-proxy, or any client could claim any address");
  }
  if (options.listen.plain.empty() && options.listen.tls.empty() && options.admin.empty()) {
    options.listen.plain = {"127.0.0.1:8080"};
    options.listen.tls = {"127.0.0.1:8443"};
    options.admin = {"127.0.0.1:9901"};
  }

  const proxy::RouteTable from_flags = flag_routes(options);
  net::Loop loop;
  const auto log = open_access_log(options.access_log);
  Running gateway(options.listen, gateways(options, log.get()));
  bool ready = false;
  admin::Admin admin([&] { return ready && !gateway.draining(); });
  std::vector<net::BoundSocket> admin_ports;
  std::ranges::transform(options.admin, std::back_inserter(admin_ports), net::BoundSocket::listen_on);

  std::vector<uint16_t>& own_ports = options.objects.own_ports = gateway.ports(true);
  if (!own_ports.empty()) options.objects.https_port = own_ports[0];
  std::ranges::copy(gateway.ports(false), std::back_inserter(own_ports));
  for (const net::BoundSocket& port : admin_ports) own_ports.push_back(port.address.port);

  gateway.drain_on_signals();
  loop.on_signal(SIGHUP, [&log] {
    if (log) log->reopen();
  });
  gateway.announce();
  for (net::BoundSocket& port : admin_ports) {
    net::say("admin on http://" + port.address.text());
    server::serve_here(std::move(port), admin);
  }
  const auto publish = [&](const std::shared_ptr<proxy::RouteTable>& table) {
    table->flag_hosts = from_flags.flag_hosts;
    install(gateway, table);
    if (std::exchange(ready, true) || gateway.draining()) return;
    gateway.start();
    net::say("ready");
  };
  std::optional<ingress::Controller> controller;
  if (has_source(options.objects)) {
    controller.emplace(std::move(options.objects), publish);
  } else {
    publish(std::make_shared<proxy::RouteTable>());
  }
  loop.run();
  return 0;
}

int check(const CheckOptions& options) {
  if (options.annotations) {
    fmt::print("{}", ingress::annotation_reference());
    return 0;
  }
  if (!has_source(options.objects)) throw std::invalid_argument("there is nothing to check; give -f PATH or --cluster");
  return ingress::check(options.objects, options.urls, options.json);
}

int echo(ListenOptions options) {
  if (options.plain.empty() && options.tls.empty()) options.plain = {"127.0.0.1:3000"};
  net::Loop loop;
  Running backend(options, make_echo);
  backend.drain_on_signals();
  backend.announce();
  backend.start();
  net::say("ready");
  loop.run();
  return 0;
}

int demo(const DemoOptions& options) {
  net::Loop loop;
  ListenOptions backend_options;
  backend_options.plain = {"127.0.0.1:0"};
  backend_options.workers = 1;
  Running backend(backend_options, make_echo);
  backend.start();

  ServeOptions serve_options;
  serve_options.listen.plain = {options.listen.empty() ? demo_address() : options.listen};
  serve_options.listen.settings.drain_timeout = {};
  serve_options.routes = {"http://" + backend.first_address().text()};
  Running gateway(serve_options.listen, gateways(serve_options, nullptr));
  install(gateway, std::make_shared<proxy::RouteTable>(flag_routes(serve_options)));
  gateway.start();
  const std::string address = gateway.first_address().text();

  fmt::print(
      "A gateway on {0}, in front of the echo backend. This is all of its configuration:\n\n"
      "    fairlead serve --listen {0} --to {1}\n\nThrough that one port:\n\n",
      address, serve_options.routes[0]);
  const bool ok = demo::take_tour(gateway.first_address(), [](const demo::Sight& sight) {
    fmt::print("{:<6} {:<10} {}\n", sight.ok ? "ok" : "FAILED", sight.kind, sight.evidence);
  });
  if (!ok) return 1;
  fmt::print(
      "\nTry it from another terminal:\n\n"
      "    curl http://{0}/hello\n"
      "    curl --http2-prior-knowledge http://{0}/hello\n"
      "    curl -N 'http://{0}/watch?count=5'\n"
      "    curl -T - http://{0}/upload < /etc/os-release\n\n",
      address);
  if (options.once) return 0;
  gateway.drain_on_signals();
  fmt::print("Serving until Ctrl-C.\n");
  std::fflush(stdout);
  net::say("listening on http://" + address);
  net::say("ready");
  loop.run();
  return 0;
}

}  // namespace fairlead::cli
