#include "net/openssl.h"

#include <openssl/ssl.h>

namespace fairlead::net {

void OpenSslFree::operator()(BIO* bio) const { BIO_free(bio); }
void OpenSslFree::operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }
void OpenSslFree::operator()(EVP_MD_CTX* digest) const { EVP_MD_CTX_free(digest); }
void OpenSslFree::operator()(SSL* ssl) const { SSL_free(ssl); }
void OpenSslFree::operator()(SSL_CTX* context) const { SSL_CTX_free(context); }
void OpenSslFree::operator()(X509* certificate) const { X509_free(certificate); }
void OpenSslFree::operator()(X509_STORE* store) const { X509_STORE_free(store); }
void OpenSslFree::operator()(X509_STORE_CTX* verification) const { X509_STORE_CTX_free(verification); }

Owned<BIO> reader_of(std::string_view text) {
  return Owned<BIO>(BIO_new_mem_buf(text.empty() ? "" : text.data(), static_cast<int>(text.size())));
}

std::string take_openssl_error() {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return reason ? reason : "unknown TLS error";
}

}  // namespace fairlead::net
