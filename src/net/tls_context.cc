#include "net/tls_context.h"

#include <openssl/ssl.h>

#include <stdexcept>

#include "net/address.h"

namespace fairlead::net {
namespace {

constexpr std::string_view kHttp2 = "\x02h2";
constexpr std::string_view kHttp1 = "\x08http/1.1";
constexpr std::string_view kBoth = "\x02h2\x08http/1.1";

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

Owned<SSL_CTX> make_context(const SSL_METHOD* method) {
  Owned<SSL_CTX> context(SSL_CTX_new(method));
  if (!context) throw std::runtime_error("cannot set up TLS: " + take_openssl_error());
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_ciphersuites(context.get(), "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
  return context;
}

int choose_protocol(SSL*, const unsigned char** chosen, unsigned char* length, const unsigned char* offered,
                    unsigned offered_length, void*) {
  const int result = SSL_select_next_proto(const_cast<unsigned char**>(chosen), length, bytes_of(kBoth), kBoth.size(),
                                           offered, offered_length);
  return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

}  // namespace

TlsServer::TlsServer(const std::vector<std::shared_ptr<const Certificate>>& certificates)
    : context_(make_context(TLS_server_method())) {
  certificates_[""] = certificates.at(0);
  for (const auto& certificate : certificates) {
    for (const std::string& name : certificate->dns_names()) {
      if (auto& entry = certificates_[name]; !entry) entry = certificate;
    }
  }
  // HTTP/2 allows only these with TLS 1.2 (RFC 9113, section 9.2.2).
  SSL_CTX_set_cipher_list(context_.get(), "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20");
  SSL_CTX_set_options(context_.get(), SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
  SSL_CTX_set_num_tickets(context_.get(), 1);
  SSL_CTX_set_alpn_select_cb(context_.get(), choose_protocol, nullptr);
  const auto choose_certificate = [](SSL* ssl, void* self) {
    if (SSL_session_reused(ssl)) return 1;
    const char* name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    return (*static_cast<TlsServer*>(self)->certificates_.find(name ? name : ""))->present_on(ssl) ? 1 : 0;
  };
  SSL_CTX_set_cert_cb(context_.get(), choose_certificate, this);
}

std::unique_ptr<TlsSession> TlsServer::accept() const {
  Owned<SSL> ssl(SSL_new(context_.get()));
  if (ssl) SSL_set_accept_state(ssl.get());
  return std::make_unique<TlsSession>(std::move(ssl));
}

TlsTrust::TlsTrust(const std::vector<Owned<X509>>& extra_authorities) : context_(make_context(TLS_client_method())) {
  SSL_CTX_set_verify(context_.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_default_verify_paths(context_.get());
  X509_STORE* store = SSL_CTX_get_cert_store(context_.get());
  // As curl and Go do, accept an intermediate or the server's own certificate as the anchor.
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
  for (const auto& authority : extra_authorities) X509_STORE_add_cert(store, authority.get());
  ERR_clear_error();
}

std::unique_ptr<TlsSession> TlsClient::connect(Offer offer) const {
  Owned<SSL> ssl(SSL_new(trust->context()));
  if (!ssl) throw std::bad_alloc();
  SSL_set_connect_state(ssl.get());
  const std::string_view protocols = offer == Offer::both ? kBoth : offer == Offer::http2 ? kHttp2 : kHttp1;
  SSL_set_alpn_protos(ssl.get(), bytes_of(protocols), static_cast<unsigned>(protocols.size()));
  X509_VERIFY_PARAM* expected = SSL_get0_param(ssl.get());
  const bool named = Address::parse_ip(server_name)
                         ? X509_VERIFY_PARAM_set1_ip_asc(expected, server_name.c_str()) == 1
                         : X509_VERIFY_PARAM_set1_host(expected, server_name.c_str(), 0) == 1 &&
                               SSL_set_tlsext_host_name(ssl.get(), server_name.c_str()) == 1;
  // Going on would accept any name.
  if (!named) throw std::runtime_error("cannot verify the name " + server_name);
  return std::make_unique<TlsSession>(std::move(ssl));
}

}  // namespace fairlead::net
