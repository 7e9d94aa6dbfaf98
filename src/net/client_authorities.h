#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "net/openssl.h"

namespace fairlead::net {

class TlsSession;

// Those whose client certificates a host accepts.
class ClientAuthorities {
 public:
  struct Verdict {
    bool presented = false;
    std::string error{};  // empty if it verifies
    std::string subject{};
    std::string issuer{};
    std::string pem{};
  };

  // `revocations_pem` may be empty. Throws std::runtime_error.
  ClientAuthorities(std::string_view authorities_pem, std::string_view revocations_pem);
  // Announces all of theirs, and accepts nobody.
  explicit ClientAuthorities(const std::vector<std::shared_ptr<const ClientAuthorities>>& parts);

  // Names them in the request for a certificate, so that a client can choose one.
  void announce_on(SSL* ssl) const;
  Verdict judge(const TlsSession& session, int depth) const;

 private:
  Owned<X509_STORE> store_;
  std::vector<Owned<X509>> authorities_;
};

}  // namespace fairlead::net
