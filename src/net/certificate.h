#pragma once

#include <ctime>
#include <string>
#include <string_view>
#include <vector>

#include "net/openssl.h"

namespace fairlead::net {

// Every certificate in a PEM text, at least one. Throws std::runtime_error.
std::vector<Owned<X509>> parse_certificates(std::string_view pem);

// A certificate with its chain and its key. Immutable, so that workers share it.
class Certificate {
 public:
  // Throws std::runtime_error unless both parse, belong together and are fit for TLS.
  Certificate(std::string_view chain_pem, std::string_view key_pem);
  // For localhost and the loopback addresses.
  static Certificate self_signed();

  // Sorted, and in lower case; a wildcard keeps its `*.`.
  const std::vector<std::string>& dns_names() const { return dns_names_; }
  // Whether it is for a host, in lower case, by its name or by a wildcard.
  bool covers(std::string_view host) const;
  std::string issuer() const;
  // When the leaf runs out.
  std::time_t expiry() const;
  bool present_on(SSL* ssl) const;

 private:
  Certificate() = default;

  std::vector<Owned<X509>> chain_;
  Owned<EVP_PKEY> key_;
  std::vector<std::string> dns_names_;
};

}  // namespace fairlead::net
