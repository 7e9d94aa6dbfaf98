#include "net/tls_context.h"

#include <openssl/ssl.h>

#include <stdexcept>

#include "net/address.h"

namespace fairlead::net {
namespace {

constexpr std::string_view kHttp2 = "\x02h2";
constexpr std::string_view kHttp1 = "\x08http/1.1";
constexpr std::string_view kBoth = "\x02h2\x08http/1.1";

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

void narrow(SSL* ssl, const TlsParameters& parameters) {
  if (!parameters.tls1_2) SSL_set_min_proto_version(ssl, TLS1_3_VERSION);
  if (!parameters.tls1_3) SSL_set_max_proto_version(ssl, TLS1_2_VERSION);
  if (!parameters.ciphers.empty()) SSL_set_cipher_list(ssl, parameters.ciphers.c_str());
}

// For a ClientHello callback, which runs before OpenSSL has read the extension (RFC 6066, section 3).
std::string_view name_in_hello(SSL* ssl) {
  constexpr size_t kBeforeName = 5;
  const unsigned char* bytes = nullptr;
  size_t size = 0;
  if (SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_server_name, &bytes, &size) != 1 || size < kBeforeName) return {};
  return {reinterpret_cast<const char*>(bytes) + kBeforeName, size - kBeforeName};
}

const TlsServer::Offers& offers_of(SSL* ssl) { return *static_cast<const TlsServer::Offers*>(SSL_get_app_data(ssl)); }

// What must be settled before OpenSSL picks a version, a cipher or a session to resume.
int apply_offer(SSL* ssl, int*, void*) {
  const auto choice = offers_of(ssl).choose_for(name_in_hello(ssl));
  if (choice.parameters) narrow(ssl, *choice.parameters);
  if (!choice.offer) return SSL_CLIENT_HELLO_SUCCESS;
  narrow(ssl, {.ciphers = choice.offer->ciphers});
  if (choice.offer->client_authorities) {
    choice.offer->client_authorities->announce_on(ssl);
    SSL_set_verify(ssl, SSL_VERIFY_PEER, nullptr);
    // A ticket does not hold the client's chain, so none is given, and none from elsewhere is taken.
    constexpr std::string_view kOwnSessions = "client certificates";
    SSL_set_session_id_context(ssl, bytes_of(kOwnSessions), kOwnSessions.size());
    SSL_set_options(ssl, SSL_OP_NO_TICKET);
    SSL_set_num_tickets(ssl, 0);
  }
  return SSL_CLIENT_HELLO_SUCCESS;
}

int note_name_and_stop(SSL* ssl, int*, void*) {
  *static_cast<std::optional<std::string>*>(SSL_get_app_data(ssl)) = name_in_hello(ssl);
  return SSL_CLIENT_HELLO_ERROR;
}

std::unique_ptr<TlsSession> accept_with(SSL_CTX* context, const void* data) {
  auto session = std::make_unique<TlsSession>(Owned<SSL>(SSL_new(context)));
  SSL_set_accept_state(session->ssl());
  SSL_set_app_data(session->ssl(), const_cast<void*>(data));
  return session;
}

}  // namespace

bool TlsParameters::is_cipher_list(const std::string& list) {
  const bool valid = SSL_CTX_set_cipher_list(make_context(TLS_method()).get(), list.c_str()) == 1;
  ERR_clear_error();
  return valid;
}

TlsServer::TlsServer(const std::vector<std::shared_ptr<const Certificate>>& certificates)
    : context_(make_context(TLS_server_method())),
      peek_context_(make_context(TLS_server_method())),
      default_certificate_(certificates.at(0)) {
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
  SSL_CTX_set_client_hello_cb(context_.get(), apply_offer, nullptr);
  SSL_CTX_set_client_hello_cb(peek_context_.get(), note_name_and_stop, nullptr);
  SSL_CTX_set_cert_cb(context_.get(), present_certificate, this);
  SSL_CTX_set_cert_verify_callback(context_.get(), [](X509_STORE_CTX*, void*) { return 1; }, nullptr);
}

int TlsServer::present_certificate(SSL* ssl, void* self) {
  if (SSL_session_reused(ssl)) return 1;
  const auto& server = *static_cast<const TlsServer*>(self);
  const char* sent = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
  const std::string_view name = sent ? sent : "";
  const Offers::Choice choice = offers_of(ssl).choose_for(name);
  const Certificate* chosen = choice.offer ? choice.offer->certificate.get() : nullptr;
  if (const auto* named = chosen ? nullptr : server.certificates_.find(name)) chosen = named->get();
  if (!chosen) chosen = choice.default_certificate ? choice.default_certificate : server.default_certificate_.get();
  return chosen->present_on(ssl) ? 1 : 0;
}

std::unique_ptr<TlsSession> TlsServer::accept(const Offers& offers) const {
  return accept_with(context_.get(), &offers);
}

std::optional<std::string> TlsServer::peek_server_name(std::string_view records) const {
  std::optional<std::string> name;
  Buffer unsent;
  const std::unique_ptr<TlsSession> session = accept_with(peek_context_.get(), &name);
  session->start(unsent);
  char nothing = 0;
  if (session->decrypt(records, &nothing, 1).state != TlsSession::State::open) return name.value_or("");
  return std::nullopt;
}

TlsTrust::TlsTrust(const std::vector<Owned<X509>>& authorities, System system)
    : context_(make_context(TLS_client_method())) {
  SSL_CTX_set_verify(context_.get(), SSL_VERIFY_PEER, nullptr);
  if (system == System::included) SSL_CTX_set_default_verify_paths(context_.get());
  X509_STORE* store = SSL_CTX_get_cert_store(context_.get());
  // As curl and Go do, accept an intermediate or the server's own certificate as the anchor.
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
  for (const auto& authority : authorities) X509_STORE_add_cert(store, authority.get());
  ERR_clear_error();
}

std::unique_ptr<TlsSession> TlsClient::connect(Offer offer) const {
  static SSL_CTX* const unverified = make_context(TLS_client_method()).release();
  Owned<SSL> ssl(SSL_new(trust ? trust->context() : unverified));
  if (!ssl) throw std::bad_alloc();
  SSL_set_connect_state(ssl.get());
  const std::string_view protocols = offer == Offer::both ? kBoth : offer == Offer::http2 ? kHttp2 : kHttp1;
  SSL_set_alpn_protos(ssl.get(), bytes_of(protocols), static_cast<unsigned>(protocols.size()));
  narrow(ssl.get(), parameters);
  if (certificate) certificate->present_on(ssl.get());
  if (depth >= 0) SSL_set_verify_depth(ssl.get(), depth);
  X509_VERIFY_PARAM* expected = SSL_get0_param(ssl.get());
  bool named = true;
  if (Address::parse_ip(server_name)) {
    named = X509_VERIFY_PARAM_set1_ip_asc(expected, server_name.c_str()) == 1;
  } else if (!server_name.empty()) {
    named = X509_VERIFY_PARAM_set1_host(expected, server_name.data(), server_name.size()) == 1;
    if (sends_server_name) SSL_set_tlsext_host_name(ssl.get(), server_name.c_str());
  }
  // Going on as it is would accept any name.
  if (!named) SSL_set_verify(ssl.get(), SSL_VERIFY_PEER, [](int, X509_STORE_CTX*) { return 0; });
  ERR_clear_error();
  return std::make_unique<TlsSession>(std::move(ssl));
}

}  // namespace fairlead::net
