#pragma once

#include <openssl/err.h>
#include <openssl/types.h>

#include <memory>
#include <string>

namespace fairlead::net {

struct OpenSslFree {
  void operator()(BIO* bio) const;
  void operator()(EVP_PKEY* key) const;
  void operator()(EVP_MD_CTX* digest) const;
  void operator()(SSL* ssl) const;
  void operator()(SSL_CTX* context) const;
  void operator()(X509* certificate) const;
  void operator()(X509_STORE* store) const;
  void operator()(X509_STORE_CTX* verification) const;
};

template <typename T>
using Owned = std::unique_ptr<T, OpenSslFree>;

// The root cause on this thread's error queue, which it empties.
std::string take_openssl_error();

}  // namespace fairlead::net
