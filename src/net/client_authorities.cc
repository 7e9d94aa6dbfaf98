#include "net/client_authorities.h"

#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <stdexcept>

#include "net/certificate.h"
#include "net/tls_session.h"

namespace fairlead::net {

ClientAuthorities::ClientAuthorities(std::string_view authorities_pem, std::string_view revocations_pem)
    : store_(X509_STORE_new()), authorities_(parse_certificates(authorities_pem)) {
  for (const auto& authority : authorities_) X509_STORE_add_cert(store_.get(), authority.get());
  X509_STORE_set_purpose(store_.get(), X509_PURPOSE_SSL_CLIENT);
  if (revocations_pem.empty()) return;
  const Owned<BIO> reader = reader_of(revocations_pem);
  bool any = false;
  while (X509_CRL* list = PEM_read_bio_X509_CRL(reader.get(), nullptr, nullptr, nullptr)) {
    any = X509_STORE_add_crl(store_.get(), list) == 1;
    X509_CRL_free(list);
  }
  ERR_clear_error();
  if (!any) throw std::runtime_error("no PEM revocation list found; it starts with -----BEGIN X509 CRL-----");
  X509_STORE_set_flags(store_.get(), X509_V_FLAG_CRL_CHECK | X509_V_FLAG_CRL_CHECK_ALL);
}

ClientAuthorities::ClientAuthorities(const std::vector<std::shared_ptr<const ClientAuthorities>>& parts)
    : store_(X509_STORE_new()) {
  for (const auto& part : parts) {
    for (const auto& authority : part->authorities_) {
      X509_up_ref(authority.get());
      authorities_.emplace_back(authority.get());
    }
  }
}

void ClientAuthorities::announce_on(SSL* ssl) const {
  // Too long a list fails every handshake of the host. With none, clients send any certificate that they have.
  constexpr int kMostAnnounced = 16 * 1024;
  int size = 0;
  for (size_t i = 0; i < authorities_.size() && size <= kMostAnnounced; ++i) {
    size += 2 + i2d_X509_NAME(X509_get_subject_name(authorities_[i].get()), nullptr);
  }
  STACK_OF(X509_NAME)* names = sk_X509_NAME_new_null();
  for (size_t i = 0; i < authorities_.size() && size <= kMostAnnounced; ++i) {
    sk_X509_NAME_push(names, X509_NAME_dup(X509_get_subject_name(authorities_[i].get())));
  }
  SSL_set_client_CA_list(ssl, names);
}

ClientAuthorities::Verdict ClientAuthorities::judge(const TlsSession& session, int depth) const {
  X509* leaf = SSL_get0_peer_certificate(session.ssl());
  if (!leaf) return {.error = "no certificate was sent"};
  Verdict verdict{.presented = true,
                  .subject = name_text(X509_get_subject_name(leaf)),
                  .issuer = name_text(X509_get_issuer_name(leaf)),
                  .pem = printed([leaf](BIO* out) { PEM_write_bio_X509(out, leaf); })};
  const Owned<X509_STORE_CTX> check(X509_STORE_CTX_new());
  if (!check || X509_STORE_CTX_init(check.get(), store_.get(), leaf, SSL_get_peer_cert_chain(session.ssl())) != 1) {
    throw std::bad_alloc();
  }
  X509_STORE_CTX_set_depth(check.get(), depth);
  if (X509_verify_cert(check.get()) != 1) {
    verdict.error = X509_verify_cert_error_string(X509_STORE_CTX_get_error(check.get()));
  }
  ERR_clear_error();
  return verdict;
}

}  // namespace fairlead::net
