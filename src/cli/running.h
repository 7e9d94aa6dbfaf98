#pragma once

#include <optional>
#include <vector>

#include "cli/flags.h"
#include "server/certificate_files.h"
#include "server/server.h"

namespace fairlead::cli {

struct ListenOptions {
  std::vector<std::string> plain;
  std::vector<std::string> tls;
  std::vector<std::string> certificates;
  std::vector<std::string> keys;
  unsigned public_port = 0;
  unsigned public_tls_port = 0;
  unsigned workers = 0;           // zero for one on each usable CPU
  unsigned max_buffered_mib = 0;  // zero for server::usual_buffer_budget()
  server::Settings settings;
};

void add_listen_flags(Flags& flags, ListenOptions& options);

// A server set up from flags: its ports bound, its certificates loaded and its workers started.
class Running {
 public:
  Running(const ListenOptions& options, const server::ServiceFactory& make_service);

  const net::Address& first_address() const { return first_address_; }
  bool draining() const { return server_.draining(); }
  server::Server& server() { return server_; }
  // Null if there is no TLS.
  const server::CertificateFiles* certificates() const { return certificates_ ? &*certificates_ : nullptr; }
  // Until this, clients wait in the kernel's queue.
  void start() { server_.serve(std::exchange(ports_, {})); }
  std::vector<uint16_t> ports(bool tls) const;
  // Beside those from flags, on the first of their addresses.
  void open_ports(const std::map<uint16_t, server::Caller::Transport>& ports);
  // Prints a line for each port.
  void announce() const;
  // From now on, SIGTERM and SIGINT drain the server and then stop the current loop.
  // `farewell` starts beside the drain, and is waited for too: it must call its argument, and soon.
  void drain_on_signals(net::Duration delay = {}, std::function<void(std::function<void()>)> farewell = {});

 private:
  void load_certificates(const std::vector<server::CertificateFiles::Paths>& pairs);

  server::Server server_;
  std::optional<server::CertificateFiles> certificates_;
  std::vector<server::Port> ports_;
  net::Address first_address_;
  int awaited_ = 0;
};

}  // namespace fairlead::cli
