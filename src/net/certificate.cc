#include "net/certificate.h"

#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <stdexcept>

#include "net/ascii.h"
#include "net/random.h"

namespace fairlead::net {
namespace {

// Without this, OpenSSL would prompt on the terminal.
int no_passphrase(char*, int, int, void*) { return -1; }

void add_extension(X509* certificate, int id, const char* value) {
  X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, nullptr, id, value);
  X509_add_ext(certificate, extension, -1);
  X509_EXTENSION_free(extension);
}

std::vector<std::string> dns_names_in(const X509* leaf) {
  auto* entries = static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(leaf, NID_subject_alt_name, nullptr, nullptr));
  std::vector<std::string> names;
  for (int i = 0; i < sk_GENERAL_NAME_num(entries); ++i) {
    const GENERAL_NAME* entry = sk_GENERAL_NAME_value(entries, i);
    if (entry->type != GEN_DNS) continue;
    names.push_back(to_lower({reinterpret_cast<const char*>(ASN1_STRING_get0_data(entry->d.dNSName)),
                              static_cast<size_t>(ASN1_STRING_length(entry->d.dNSName))}));
  }
  GENERAL_NAMES_free(entries);
  std::ranges::sort(names);
  return names;
}

}  // namespace

std::vector<Owned<X509>> parse_certificates(std::string_view pem) {
  const Owned<BIO> reader = reader_of(pem);
  std::vector<Owned<X509>> found;
  while (X509* next = PEM_read_bio_X509(reader.get(), nullptr, no_passphrase, nullptr)) found.emplace_back(next);
  const bool read_to_the_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  const std::string reason = take_openssl_error();
  if (!read_to_the_end) throw std::runtime_error("a certificate is damaged (" + reason + ")");
  if (found.empty()) throw std::runtime_error("no PEM certificate found; it starts with -----BEGIN CERTIFICATE-----");
  return found;
}

Certificate::Certificate(std::string_view chain_pem, std::string_view key_pem)
    : chain_(parse_certificates(chain_pem)),
      key_(PEM_read_bio_PrivateKey(reader_of(key_pem).get(), nullptr, no_passphrase, nullptr)),
      dns_names_(dns_names_in(chain_[0].get())) {
  const bool matches = key_ && X509_check_private_key(chain_[0].get(), key_.get()) == 1;
  ERR_clear_error();
  if (!key_) throw std::runtime_error("no PEM private key found, or it has a passphrase, which must be removed");
  if (!matches) throw std::runtime_error("the key does not match the certificate, which must come first in its file");
  static SSL_CTX* const context = SSL_CTX_new(TLS_server_method());
  if (!present_on(Owned<SSL>(SSL_new(context)).get())) {
    throw std::runtime_error("the certificate cannot be used (" + take_openssl_error() + ")");
  }
}

Certificate Certificate::self_signed() {
  constexpr long kDay = 24 * 3600;
  Certificate made;
  made.key_.reset(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  X509* leaf = made.chain_.emplace_back(X509_new()).get();
  X509_set_version(leaf, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(leaf), random_bits());
  X509_gmtime_adj(X509_getm_notBefore(leaf), -kDay);
  X509_gmtime_adj(X509_getm_notAfter(leaf), 825 * kDay);
  const auto* name = reinterpret_cast<const unsigned char*>("Fairlead self-signed certificate");
  X509_NAME_add_entry_by_txt(X509_get_subject_name(leaf), "CN", MBSTRING_ASC, name, -1, -1, 0);
  X509_set_issuer_name(leaf, X509_get_subject_name(leaf));
  X509_set_pubkey(leaf, made.key_.get());
  add_extension(leaf, NID_subject_alt_name, "DNS:localhost,IP:127.0.0.1,IP:::1");
  add_extension(leaf, NID_ext_key_usage, "serverAuth");
  if (X509_sign(leaf, made.key_.get(), EVP_sha256()) == 0) {
    throw std::runtime_error("cannot make a self-signed certificate: " + take_openssl_error());
  }
  made.dns_names_ = dns_names_in(leaf);
  return made;
}

bool Certificate::covers(std::string_view host) const {
  const size_t dot = host.find('.');
  return std::ranges::binary_search(dns_names_, host, std::less<>()) ||
         (dot != std::string_view::npos && std::ranges::binary_search(dns_names_, std::string("*").append(host, dot)));
}

std::string Certificate::issuer() const { return name_text(X509_get_issuer_name(chain_[0].get())); }

std::time_t Certificate::expiry() const {
  std::tm time{};
  return ASN1_TIME_to_tm(X509_get0_notAfter(chain_[0].get()), &time) == 1 ? timegm(&time) : 0;
}

bool Certificate::present_on(SSL* ssl) const {
  bool usable = SSL_use_cert_and_key(ssl, chain_[0].get(), key_.get(), nullptr, 1) == 1;
  for (size_t i = 1; usable && i < chain_.size(); ++i) usable = SSL_add1_chain_cert(ssl, chain_[i].get()) == 1;
  return usable;
}

}  // namespace fairlead::net
