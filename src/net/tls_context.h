#pragma once

#include <memory>
#include <string>
#include <vector>

#include "net/certificate.h"
#include "net/host_map.h"
#include "net/tls_session.h"

namespace fairlead::net {

// How we answer TLS handshakes. Immutable: a change of certificates makes a new one, with new ticket keys.
class TlsServer {
 public:
  // SNI chooses among `certificates` by their DNS names; the first is the default.
  explicit TlsServer(const std::vector<std::shared_ptr<const Certificate>>& certificates);
  TlsServer(const TlsServer&) = delete;

  // This object must live until the session's handshake ends.
  std::unique_ptr<TlsSession> accept() const;

 private:
  Owned<SSL_CTX> context_;
  HostMap<std::shared_ptr<const Certificate>> certificates_;
};

// Which authorities we believe: the system's, and those given.
class TlsTrust {
 public:
  explicit TlsTrust(const std::vector<Owned<X509>>& extra_authorities);
  SSL_CTX* context() const { return context_.get(); }

 private:
  Owned<SSL_CTX> context_;
};

// Whom we expect at the other end of an outgoing connection. The certificate is always verified.
struct TlsClient {
  enum class Offer { http1, http2, both };

  std::unique_ptr<TlsSession> connect(Offer offer) const;

  std::shared_ptr<const TlsTrust> trust;
  std::string server_name;  // a DNS name or an IP address
};

}  // namespace fairlead::net
