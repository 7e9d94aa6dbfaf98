#pragma once

#include <openssl/err.h>
#include <openssl/types.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>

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

inline const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
// `text` must outlive it.
Owned<BIO> reader_of(std::string_view text);

// What `print` writes.
std::string printed(const std::function<void(BIO*)>& print);
// RFC 2253, which escapes control characters.
std::string name_text(const X509_NAME* name);

// The root cause on this thread's error queue, which it empties.
std::string take_openssl_error();

}  // namespace fairlead::net
