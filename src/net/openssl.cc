#include "net/openssl.h"

#include <openssl/ssl.h>

#include "net/file.h"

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
  const std::string pem = filled_lines(as_text(std::string(text)));
  Owned<BIO> reader(BIO_new(BIO_s_mem()));
  BIO_write(reader.get(), pem.data(), static_cast<int>(pem.size()));
  BIO_set_mem_eof_return(reader.get(), 0);
  return reader;
}

std::string printed(const std::function<void(BIO*)>& print) {
  const Owned<BIO> out(BIO_new(BIO_s_mem()));
  print(out.get());
  char* text = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(out.get(), &text));
  return {text, size};
}

std::string name_text(const X509_NAME* name) {
  return printed([name](BIO* out) { X509_NAME_print_ex(out, name, 0, XN_FLAG_RFC2253); });
}

std::string take_openssl_error() {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return reason ? reason : "unknown TLS error";
}

}  // namespace fairlead::net
