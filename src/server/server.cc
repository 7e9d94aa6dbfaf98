#include "server/server.h"

#include <sys/resource.h>

#include <algorithm>

#include "net/diagnostics.h"
#include "net/socket_room.h"

namespace fairlead::server {
namespace {

constexpr auto kTimeForLastWords = std::chrono::seconds(1);
// Clients that know the address itself never stop coming.
constexpr auto kLongestExtension = std::chrono::minutes(1);

// Half of the descriptors are kept for backends, so that the clients that were admitted can be served.
int raise_descriptor_limit(unsigned worker_count) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  const auto available = static_cast<int64_t>(std::min<rlim_t>(limit.rlim_cur, 1 << 30));
  const int64_t own = 24 + 8 * int64_t{worker_count};
  return static_cast<int>(std::max<int64_t>((available - own) / 2, 1));
}

Caller::Transport plaintext_means(const Port& port, const std::vector<Port>& ports) {
  if (!port.tls) return Caller::Transport::plain;
  const bool beside_plain = std::ranges::any_of(ports, [&](const Port& other) {
    const net::Address& plain = other.socket.address;
    const bool covers = plain.is_wildcard() && (!plain.is_v4() || port.socket.address.is_v4());
    return !other.tls && (covers || plain.ip == port.socket.address.ip);
  });
  return beside_plain ? Caller::Transport::stray_beside_plain_port : Caller::Transport::stray;
}

}  // namespace

Server::Server(Settings settings, unsigned worker_count, const ServiceFactory& make_service)
    : settings_(std::move(settings)), max_clients_(raise_descriptor_limit(worker_count)) {
  net::set_socket_room(2 * max_clients_);
  const auto on_worker_drained = [this, &control = net::Loop::current()] {
    control.post([this] {
      if (++drained_workers_ == workers_.size()) on_drained_();
    });
  };
  for (unsigned i = 0; i < worker_count; ++i) {
    workers_.push_back(std::make_unique<Worker>(settings_, make_service, on_worker_drained));
  }
}

Server::~Server() {
  workers_[0]->stop();  // it looks at all of them, itself included, for each connection that it accepts
  workers_.clear();
}

void Server::use_tls(const std::shared_ptr<const net::TlsServer>& tls) {
  for (auto& worker : workers_) worker->use_tls(tls);
}

void Server::serve(std::vector<Port> ports) {
  for (Port& port : ports) {
    const Caller unknown{.address = {},
                         .dialled_port = port.public_number != 0 ? port.public_number : port.socket.address.port,
                         .transport = plaintext_means(port, ports)};
    workers_[0]->post(
        [this, fd = port.socket.fd.release(), unknown, tls = port.tls] { listen(net::Descriptor(fd), unknown, tls); });
  }
}

net::Listener& Server::listen(net::Descriptor socket, const Caller& unknown, bool tls) {
  return net::spawn<net::Listener>(std::move(socket), [=, this](net::Descriptor connection, const net::Address& peer) {
    Caller caller = unknown;
    caller.address = peer;
    assign(std::move(connection), caller, tls);
  });
}

void Server::with_services(const std::function<void(Service&)>& task) {
  for (auto& worker : workers_) worker->with_service(task);
}

void Server::open_ports(const net::Address& where, std::map<uint16_t, Caller::Transport> ports) {
  if (draining_) return;
  workers_[0]->post([this, where, ports = std::move(ports), &control = net::Loop::current()] {
    std::erase_if(opened_, [&](const auto& entry) {
      const auto wanted = ports.find(entry.first.first);
      const bool stays = wanted != ports.end() && wanted->second == entry.first.second;
      if (!stays) entry.second->close();
      return !stays;
    });
    std::set<uint16_t> refused;
    for (const auto& [port, transport] : ports) {
      try {
        if (!opened_.contains({port, transport})) open_port({where.ip, port}, transport);
      } catch (const std::runtime_error& error) {
        if (!refused_.contains(port)) net::say(error.what());
        refused.insert(port);
      }
    }
    if (std::exchange(refused_, refused) == refused) return;
    control.post([this, refused] {
      if (on_ports_refused) on_ports_refused(refused);
    });
  });
}

void Server::open_port(const net::Address& address, Caller::Transport transport) {
  using enum Caller::Transport;
  net::BoundSocket bound = net::BoundSocket::listen_on(address.text());
  const Caller unknown{.address = {},
                       .dialled_port = address.port,
                       .opened_port = address.port,
                       .transport = transport == tls ? stray : transport};
  opened_[{address.port, transport}] = &listen(std::move(bound.fd), unknown, transport == tls);
  net::say((transport == tcp   ? "forwarding TCP on "
            : transport == tls ? "taking TLS on "
                               : "taking HTTP on ") +
           bound.address.text());
}

// To the worker with the fewest connections: the kernel's hashing spreads a few long streams badly.
void Server::assign(net::Descriptor connection, const Caller& caller, bool tls_port) {
  last_arrival_.store(net::Loop::current().now(), std::memory_order_relaxed);
  next_worker_ = (next_worker_ + 1) % workers_.size();
  Worker* chosen = workers_[next_worker_].get();
  int total = 0;
  for (const auto& worker : workers_) {
    total += worker->clients();
    if (worker->clients() < chosen->clients()) chosen = worker.get();
  }
  if (total >= max_clients_) return net::report_shedding();
  // The last eighth is kept for clients that have few.
  const bool nearly_full = total >= max_clients_ - max_clients_ / 8 || net::socket_shortage() > 0;
  chosen->adopt(std::move(connection), caller, tls_port, nearly_full ? net::share_of_sockets() : 0);
}

void Server::drain(net::Duration delay, std::function<void()> on_drained) {
  if (std::exchange(draining_, true)) return end_drain();
  on_drained_ = std::move(on_drained);
  deadline_.start(settings_.drain_timeout);
  if (delay == net::Duration::zero()) return close_ports();
  delay_ = delay;
  accepting_until_ = net::Loop::current().now() + delay + kLongestExtension;
  quiet_check_.start(delay);
}

// Only the absence of new clients shows that every node and load balancer has learnt of our leaving.
void Server::close_ports_if_quiet() {
  const net::Time due = std::min(last_arrival_.load(std::memory_order_relaxed) + delay_, accepting_until_);
  const net::Time now = net::Loop::current().now();
  if (due > now) return quiet_check_.start(due - now);
  net::say("closing the ports; open streams go on");
  close_ports();
}

void Server::close_ports() {
  quiet_check_.stop();
  // By way of the accepting thread, so that each worker has its last connections before it hears of the drain.
  workers_[0]->post([this] {
    workers_[0]->drain();
    for (size_t i = 1; i < workers_.size(); ++i) workers_[i]->post([this, i] { workers_[i]->drain(); });
  });
}

void Server::end_drain() {
  if (last_words_.running()) return;
  deadline_.stop();
  if (quiet_check_.running()) close_ports();
  // By the same way, so that it cannot overtake the start of the drain.
  workers_[0]->post([this] {
    net::Loop::current().end_drain();
    for (size_t i = 1; i < workers_.size(); ++i) workers_[i]->post([] { net::Loop::current().end_drain(); });
  });
  last_words_.start(kTimeForLastWords);
}

}  // namespace fairlead::server
