#include <format>

#include "cli/commands.h"
#include "cli/serve.h"
#include "demo/tour.h"
#include "echo/echo.h"
#include "net/diagnostics.h"

namespace fairlead::cli {
namespace {

struct DemoOptions {
  std::string listen;
  AdminOptions admin;
  bool once = false;
};

std::unique_ptr<server::Service> make_echo(const server::Settings& settings) {
  return std::make_unique<echo::Echo>(settings);
}

std::string if_free(std::string_view address) {
  try {
    return net::BoundSocket::listen_on(address).address.text();
  } catch (const std::system_error&) {
    return "127.0.0.1:0";
  }
}

int run_echo(ListenOptions& options) {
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

int run_demo(DemoOptions& options) {
  net::Loop loop;
  ListenOptions backend_options;
  backend_options.plain = {"127.0.0.1:0"};
  backend_options.workers = 1;
  Running backend(backend_options, make_echo);
  backend.start();

  ServeOptions serve_options;
  serve_options.listen.plain = {options.listen.empty() ? if_free("127.0.0.1:8080") : options.listen};
  serve_options.listen.settings.drain_timeout = {};
  serve_options.routes = {"http://" + backend.first_address().text()};
  Running gateway(serve_options.listen, gateways(serve_options, nullptr));
  const auto table = std::make_shared<const proxy::RouteTable>(flag_routes(serve_options));
  install(gateway, table);
  if (options.admin.addresses.empty()) {
    options.admin.addresses = {options.listen.empty() ? if_free("127.0.0.1:9901") : "127.0.0.1:0"};
  }
  AdminPorts admin(options.admin, subject_of(gateway, table));
  gateway.start();
  const std::string address = gateway.first_address().text();

  net::show(
      std::format("A gateway on {0}, in front of the echo backend. This is all of its configuration:\n\n"
                  "    fairlead serve --listen {0} --to {1}\n\nThrough that one port:\n\n",
                  address, serve_options.routes[0]));
  const bool ok = demo::take_tour(gateway.first_address(), [](const demo::Sight& sight) {
    net::show(std::format("{:<6} {:<10} {}\n", sight.ok ? "ok" : "FAILED", sight.kind, sight.evidence));
  });
  if (!ok) return 1;
  net::show(
      std::format("\nTry it from another terminal:\n\n"
                  "    curl http://{0}/hello\n"
                  "    curl --http2-prior-knowledge http://{0}/hello\n"
                  "    curl -N 'http://{0}/watch?count=5'\n"
                  "    curl -T - http://{0}/upload < /etc/os-release\n\n",
                  address));
  if (options.once) return 0;
  gateway.drain_on_signals();
  net::show(std::format(
      "See its streams live at http://{0}/ or with `fairlead streams --admin {0}`.\nServing until Ctrl-C.\n",
      admin.addresses()[0].text()));
  net::say("listening on http://" + address);
  admin.start();
  net::say("ready");
  loop.run();
  return 0;
}

}  // namespace

void add_echo_and_demo(Flags& program) {
  Flags echo_flags = program.command("echo", "Run a backend that speaks every kind of stream");
  auto& echo_options = echo_flags.keep<ListenOptions>();
  add_listen_flags(echo_flags, echo_options);
  echo_flags.action([&echo_options] { return run_echo(echo_options); });

  Flags flags = program.command("demo", "Show each kind of stream going through a gateway; needs no cluster");
  auto& options = flags.keep<DemoOptions>();
  flags.value("--listen", "ADDR", options.listen, "host:port (default 127.0.0.1:8080, or a free port)");
  add_admin_flags(flags, options.admin);
  flags.toggle("--once", options.once, "Exit after the tour");
  flags.action([&options] { return run_demo(options); });
}

}  // namespace fairlead::cli
