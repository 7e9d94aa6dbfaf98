#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "net/certificate.h"
#include "net/client_authorities.h"
#include "net/host_map.h"
#include "net/tls_session.h"

namespace fairlead::net {

// Narrows our defaults. Nothing older than TLS 1.2 can be turned on.
struct TlsParameters {
  // Whether OpenSSL finds a cipher in a list such as `ECDHE+AESGCM:!aNULL`.
  static bool is_cipher_list(const std::string& list);

  bool tls1_2 = true;
  bool tls1_3 = true;
  std::string ciphers{};  // for TLS 1.2
};

// How to answer one name in SNI.
struct TlsOffer {
  std::shared_ptr<const Certificate> certificate{};
  // If set, the client is asked for a certificate. Any is accepted, and each request judges it.
  std::shared_ptr<const ClientAuthorities> client_authorities{};
  std::string ciphers{};
};

// How we answer TLS handshakes. Immutable: a change of certificates makes a new one, with new ticket keys.
class TlsServer {
 public:
  // Where the offers for names come from. Any of the pointers may be null.
  class Offers {
   public:
    struct Choice {
      const TlsOffer* offer = nullptr;
      const Certificate* default_certificate = nullptr;
      const TlsParameters* parameters = nullptr;
    };
    virtual Choice choose_for(std::string_view /*server_name*/) const { return {}; }

   protected:
    ~Offers() = default;
  };

  // For names with no certificate of their own, SNI chooses among `certificates`; the first is the default.
  explicit TlsServer(const std::vector<std::shared_ptr<const Certificate>>& certificates);
  TlsServer(const TlsServer&) = delete;

  // This object and `offers` must live until the session's handshake ends.
  std::unique_ptr<TlsSession> accept(const Offers& offers) const;

  // The name in a ClientHello, which is empty if there is none or it is not one. Null while it is incomplete.
  std::optional<std::string> peek_server_name(std::string_view records) const;

 private:
  static int present_certificate(SSL* ssl, void* self);

  Owned<SSL_CTX> context_;
  Owned<SSL_CTX> peek_context_;
  std::shared_ptr<const Certificate> default_certificate_;
  HostMap<std::shared_ptr<const Certificate>> certificates_;
};

// Which authorities we believe.
class TlsTrust {
 public:
  enum class System { excluded, included };
  TlsTrust(const std::vector<Owned<X509>>& authorities, System system);
  SSL_CTX* context() const { return context_.get(); }

 private:
  Owned<SSL_CTX> context_;
};

// Whom we expect at the other end of an outgoing connection, and who we say we are. Connections are pooled by the
// address of this object, so keep it for as long as its content holds.
struct TlsClient {
  enum class Offer { http1, http2, both };

  std::unique_ptr<TlsSession> connect(Offer offer) const;

  std::shared_ptr<const TlsTrust> trust;  // null to accept any certificate
  std::string server_name;                // a DNS name or an IP address to verify; empty to verify only the chain
  bool sends_server_name = true;
  std::shared_ptr<const Certificate> certificate{};
  int depth = -1;  // the most intermediates, or -1 for OpenSSL's default
  TlsParameters parameters{};
};

}  // namespace fairlead::net
