#include "cli/running.h"

#include <csignal>
#include <stdexcept>

#include "net/backlog.h"
#include "net/diagnostics.h"
#include "server/allowance.h"

namespace fairlead::cli {
namespace {

std::vector<server::CertificateFiles::Paths> certificate_pairs(const ListenOptions& options) {
  if (options.certificates.size() != options.keys.size()) {
    throw std::invalid_argument("each --cert needs a --key, and each --key a --cert");
  }
  std::vector<server::CertificateFiles::Paths> pairs;
  pairs.reserve(options.keys.size());
  for (size_t i = 0; i < options.keys.size(); ++i) pairs.push_back({options.certificates[i], options.keys[i]});
  return pairs;
}

}  // namespace

void add_listen_flags(Flags& flags, ListenOptions& options) {
  flags.list("--listen", "ADDR", options.plain, "Take HTTP/1.1 and HTTP/2 on host:port; port 0 picks one");
  flags.list("--listen-tls", "ADDR", options.tls, "The same over TLS");
  flags.list("--cert", "FILE", options.certificates, "A PEM chain, reloaded when it changes (default: self-signed)");
  flags.list("--key", "FILE", options.keys, "Its key; with several pairs, SNI chooses and the first is the default");
  flags.number("--workers", options.workers, 1, 1024, "Threads (default: the CPUs that this process may use)");
  flags.number("--max-buffered", options.max_buffered_mib, 8, 1 << 24,
               "MiB that may wait for slow readers (default: half of the memory limit)");
  flags.duration("--drain-timeout", options.settings.drain_timeout, "How long streams may go on after SIGTERM", true);
  flags.duration("--head-timeout", options.settings.head_timeout, "For a handshake or a request's head");
  flags.duration("--idle-timeout", options.settings.idle_timeout, "For a client connection with no request or stream");
}

Running::Running(const ListenOptions& options, const server::ServiceFactory& make_service)
    : server_(options.settings, options.workers != 0 ? options.workers : server::usable_cpus(), make_service) {
  const size_t budget = size_t{options.max_buffered_mib} << 20;
  net::limit_backlogs(budget != 0 ? budget : server::usual_buffer_budget(), server_.worker_count());
  const auto pairs = certificate_pairs(options);
  if (!options.tls.empty() || !pairs.empty()) load_certificates(pairs);
  for (const bool tls : {false, true}) {
    const auto public_number = static_cast<uint16_t>(tls ? options.public_tls_port : options.public_port);
    for (const std::string& text : tls ? options.tls : options.plain)
      ports_.push_back({net::BoundSocket::listen_on(text), tls, public_number});
  }
  first_address_ =
      ports_.empty() ? net::Address::parse_ip("127.0.0.1").value_or(net::Address{}) : ports_[0].socket.address;
}

void Running::load_certificates(const std::vector<server::CertificateFiles::Paths>& pairs) {
  certificates_.emplace(pairs, [this](const auto& tls) { server_.use_tls(tls); });
}

void Running::open_ports(const std::map<uint16_t, server::Caller::Transport>& ports) {
  for (const auto& [port, transport] : ports) {
    if (transport == server::Caller::Transport::tls && !certificates_) load_certificates({});
  }
  server_.open_ports(first_address_, ports);
}

std::vector<uint16_t> Running::ports(bool tls) const {
  std::vector<uint16_t> numbers;
  for (const server::Port& port : ports_) {
    if (port.tls == tls) numbers.push_back(port.socket.address.port);
  }
  return numbers;
}

void Running::announce() const {
  for (const server::Port& port : ports_) {
    net::say((port.tls ? "listening on https://" : "listening on http://") + port.socket.address.text());
  }
}

void Running::drain_on_signals(net::Duration delay, std::function<void(std::function<void()>)> farewell) {
  net::Loop& loop = net::Loop::current();
  awaited_ = farewell ? 2 : 1;
  // The drain may report twice: when its workers are done, and when their time for last words is up.
  const auto once = [this, &loop] {
    return [this, &loop, called = false]() mutable {
      if (!std::exchange(called, true) && --awaited_ == 0) loop.stop();
    };
  };
  const auto on_signal = [this, once, delay, farewell = std::move(farewell)] {
    const bool first = !server_.draining();
    server_.drain(delay, once());
    if (!first) return;
    net::say(delay == net::Duration::zero()
                 ? "draining; a second signal ends the open streams now"
                 : "draining once clients stop coming; a second signal ends the open streams now");
    if (farewell) farewell(once());
  };
  for (const int signal : {SIGTERM, SIGINT}) loop.on_signal(signal, on_signal);
}

}  // namespace fairlead::cli
