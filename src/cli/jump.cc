#include "cli/jump.h"

#include <format>
#include <stdexcept>

#include "cli/cluster_flags.h"
#include "cli/commands.h"
#include "cli/program.h"
#include "kube/resource.h"
#include "kube/url.h"
#include "net/ascii.h"
#include "net/environment.h"
#include "net/number.h"

namespace fairlead::cli {
namespace {

void read_seconds_variable(const char* name, net::Duration& into) {
  constexpr double kMostSeconds = 1e9;
  const std::string text = net::environment(name);
  if (text.empty()) return;
  const double seconds = net::parse_number<double>(net::trim(text)).value_or(0);
  const bool in_range = seconds >= 0.01 && seconds <= kMostSeconds;
  if (!in_range) throw std::invalid_argument(std::format("{}: '{}' is not a positive number of seconds", name, text));
  into = std::chrono::duration_cast<net::Duration>(std::chrono::duration<double>(seconds));
}

// The variables are those of SkyPilot's jump pod.
void complete_jump_options(jump::Options& options) {
  read_seconds_variable("ALERT_THRESHOLD", options.unused_for);
  read_seconds_variable("RETRY_INTERVAL", options.pods_stale_after);
  read_seconds_variable("RELOAD_INTERVAL", options.keys_stale_after);
  const std::string& name = options.own_name = net::environment("MY_POD_NAME");
  const std::string ns = net::environment("MY_POD_NAMESPACE");
  if (name.empty() != ns.empty()) {
    throw std::invalid_argument(std::format("{} is not set: give both MY_POD_NAME and MY_POD_NAMESPACE, or neither",
                                            name.empty() ? "MY_POD_NAME" : "MY_POD_NAMESPACE"));
  }
  if (!name.empty()) {
    if (!kube::is_object_name(name)) {
      throw std::invalid_argument(std::format("MY_POD_NAME: '{}' is not the name of a pod", name));
    }
    if (!options.ns.empty() && options.ns != ns) {
      throw std::invalid_argument(std::format("--namespace {} is not MY_POD_NAMESPACE, {}", options.ns, ns));
    }
    options.ns = ns;
    if (options.selector.empty()) options.selector = "skypilot-ssh-jump=" + name;
  }
  // To the API server, a blank selector means every pod.
  if (net::trim(options.selector).empty()) {
    throw std::invalid_argument("give --selector LABELS, or MY_POD_NAME and MY_POD_NAMESPACE, to choose the pods");
  }
  if (options.listen.empty()) options.listen = {"127.0.0.1:2222"};
}

}  // namespace

void declare_jump(Flags& program, std::function<void(const jump::Options&, const AdminOptions&)> run) {
  Flags flags = program.command("jump", "Run an SSH jump host to pods, for ssh -J");
  auto& options = flags.keep<jump::Options>();
  flags.list("--listen", "ADDR", options.listen, "Take SSH on host:port (default 127.0.0.1:2222)");
  flags.value("--keys", "DIR", options.keys,
              "Users' public keys, followed as they change (default /etc/secret-volume)");
  flags.list("--host-key", "FILE", options.host_keys,
             "The first that exists; if none does, a new key goes in the last");
  flags.value("--selector", "LABELS", options.selector, "The pods to reach (default skypilot-ssh-jump=$MY_POD_NAME)");
  flags.value("-n,--namespace", "NAME", options.ns, "Of those pods (default $MY_POD_NAMESPACE, or the kubeconfig's)");
  add_kubeconfig_flags(flags, options.kubeconfig, options.context);
  flags.number("--max-logins", options.max_logins, 1, 4096, "How many may be under way at once (default 256)");
  flags.number("--max-buffered", options.max_buffered_mib, 8, 1 << 24,
               "MiB that may wait for slow readers (default: a quarter of the memory limit)");
  flags.duration("--login-timeout", options.login_timeout, "From connecting to being logged in");
  flags.duration("--connect-timeout", options.connect_timeout, "For connecting to a pod");
  flags.duration("--drain-timeout", options.drain_timeout, "How long channels may go on after SIGTERM", true);
  auto& admin = flags.keep<AdminOptions>();
  add_admin_flags(flags, admin);
  flags.action([&options, &admin, run = std::move(run)] {
    complete_jump_options(options);
    run(options, admin);
    return 0;
  });
}

// A program of its own, so that no other command pays for loading libssh and Kerberos.
void add_jump(Flags& program) {
  declare_jump(program, [](const jump::Options&, const AdminOptions&) { hand_over_to("fairlead-jump"); });
}

}  // namespace fairlead::cli
