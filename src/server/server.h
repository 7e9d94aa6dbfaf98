#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "net/listener.h"
#include "server/worker.h"

namespace fairlead::server {

struct Port {
  net::BoundSocket socket;
  bool tls = false;
  uint16_t public_number = 0;  // what clients dial to get here, if that differs
};

// Workers behind a set of ports. It lives on the control thread, whose loop must be running for it to drain.
class Server {
 public:
  Server(Settings settings, unsigned worker_count, const ServiceFactory& make_service);
  ~Server();

  // For new connections. Needed before any TLS port is served.
  void use_tls(const std::shared_ptr<const net::TlsServer>& tls);
  void serve(std::vector<Port> ports);
  // Runs `task` on each worker's thread.
  void with_services(const std::function<void(Service&)>& task);
  // Makes these the open ports beside those of serve(), on `where`'s IP address. Closing a port cuts no stream.
  void open_ports(const net::Address& where, std::map<uint16_t, Caller::Transport> ports);
  // Called on the control thread when there is a change in which of them could not be opened.
  std::function<void(const std::set<uint16_t>&)> on_ports_refused;

  // Stops accepting once no client has come for `delay`, and lets streams finish until the drain timeout, which counts
  // from now. Called again, it ends them now.
  void drain(net::Duration delay, std::function<void()> on_drained);
  bool draining() const { return draining_; }
  size_t worker_count() const { return workers_.size(); }

 private:
  void assign(net::Descriptor connection, const Caller& caller, bool tls_port);
  net::Listener& listen(net::Descriptor socket, const Caller& unknown, bool tls);
  void close_ports_if_quiet();
  void close_ports();
  void open_port(const net::Address& address, Caller::Transport transport);
  void end_drain();

  const Settings settings_;
  const int max_clients_;
  std::vector<std::unique_ptr<Worker>> workers_;
  // These three are the accepting thread's.
  size_t next_worker_ = 0;
  std::map<std::pair<uint16_t, Caller::Transport>, net::Listener*> opened_;
  std::set<uint16_t> refused_;
  size_t drained_workers_ = 0;
  bool draining_ = false;
  std::function<void()> on_drained_;
  std::atomic<net::Time> last_arrival_;
  net::Duration delay_{};
  net::Time accepting_until_;
  net::Timer quiet_check_{[this] { close_ports_if_quiet(); }};
  net::Timer deadline_{[this] { end_drain(); }};
  net::Timer last_words_{[this] { on_drained_(); }};
};

}  // namespace fairlead::server
