#pragma once

#include <string>
#include <vector>

#include "admin/admin.h"
#include "cli/flags.h"
#include "net/listener.h"

namespace fairlead::cli {

struct AdminOptions {
  std::vector<std::string> addresses;
  std::string token_file;
};

// Declares --admin and --admin-token-file.
void add_admin_flags(Flags& flags, AdminOptions& options);

// Gives a command its probes, metrics, streams and page, on the current loop. It finds the metrics and the streams of
// every thread by itself: see net/metrics.h and Resident::describe().
class AdminPorts {
 public:
  // Binds the ports.
  AdminPorts(const AdminOptions& options, admin::Subject subject);

  const std::vector<net::Address>& addresses() const { return addresses_; }
  // Prints a line for each port, and answers on them.
  void start();

 private:
  admin::Admin admin_;
  std::vector<net::BoundSocket> sockets_;
  std::vector<net::Address> addresses_;
};

}  // namespace fairlead::cli
