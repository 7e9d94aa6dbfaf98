#include "cli/admin_ports.h"

#include "net/diagnostics.h"
#include "server/side_port.h"

namespace fairlead::cli {

void add_admin_flags(Flags& flags, AdminOptions& options) {
  flags.list("--admin", "ADDR", options.addresses, "Serve probes, metrics and, to loopback, the page on host:port");
  flags.value("--admin-token-file", "FILE", options.token_file,
              "Open the page and its API to any address, for callers who have this token");
}

AdminPorts::AdminPorts(const AdminOptions& options, admin::Subject subject)
    : admin_(std::move(subject), FAIRLEAD_VERSION, options.token_file) {
  for (const std::string& text : options.addresses) {
    addresses_.push_back(sockets_.emplace_back(net::BoundSocket::listen_on(text)).address);
  }
}

void AdminPorts::start() {
  if (!sockets_.empty()) admin_.start();
  for (net::BoundSocket& socket : std::exchange(sockets_, {})) {
    net::say("admin on http://" + socket.address.text());
    server::serve_here(std::move(socket), admin_);
  }
}

}  // namespace fairlead::cli
