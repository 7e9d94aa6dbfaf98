#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "client/backend.h"
#include "net/tls_context.h"
#include "server/certificate_files.h"
#include "server/server.h"
#include "tunnel/options.h"
#include "tunnel/registry.h"
#include "tunnel/tickets.h"

namespace fairlead::tunnel {

inline constexpr std::string_view kPeerStreamField = "Fairlead-Stream";

// How replicas pass a resume to the one that owns its stream. All hold one certificate and key, and take no other.
// The files are followed, and the key seals `tickets`. The port has a thread of its own, which no drain touches.
class Peers {
 public:
  // Throws std::invalid_argument for a bad option, and std::runtime_error for a file or a port that cannot be used.
  Peers(const Options& options, Registry& registry, Tickets& tickets);

  const net::Address& own_address() const { return address_; }
  std::shared_ptr<const client::Backend> backend_for(const net::Address& owner) const;

 private:
  void use_pair(const server::CertificateFiles::Paths& paths, Tickets& tickets);

  net::Address address_;
  mutable std::mutex mutex_;
  std::shared_ptr<const net::TlsClient> tls_;
  std::unique_ptr<server::Server> server_;
  std::optional<server::CertificateFiles> files_;
};

}  // namespace fairlead::tunnel
