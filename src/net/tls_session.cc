#include "net/tls_session.h"

#include <openssl/ssl.h>

#include <algorithm>

namespace fairlead::net {

static_assert(TlsSession::kRecordSize == SSL3_RT_MAX_PLAIN_LENGTH);

struct TlsSession::Transport {
  static TlsSession& session(BIO* bio) { return *static_cast<TlsSession*>(BIO_get_data(bio)); }

  static int read(BIO* bio, char* into, size_t capacity, size_t* count) {
    std::string_view& incoming = session(bio).incoming_;
    *count = std::min(capacity, incoming.size());
    if (*count == 0) {
      BIO_set_retry_read(bio);
      return 0;
    }
    copy_bytes(incoming.substr(0, *count), into);
    incoming.remove_prefix(*count);
    return 1;
  }

  static int write(BIO* bio, const char* bytes, size_t size, size_t* count) {
    session(bio).wire_->append({bytes, size});
    *count = size;
    return 1;
  }

  static long control(BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1 : 0; }

  static const BIO_METHOD* method() {
    static const BIO_METHOD* const instance = [] {
      BIO_METHOD* made = BIO_meth_new(BIO_TYPE_SOURCE_SINK | BIO_get_new_index(), "fairlead");
      BIO_meth_set_read_ex(made, read);
      BIO_meth_set_write_ex(made, write);
      BIO_meth_set_ctrl(made, control);
      return made;
    }();
    return instance;
  }
};

TlsSession::TlsSession(Owned<SSL> ssl) : ssl_(std::move(ssl)) {
  BIO* bio = ssl_ ? BIO_new(Transport::method()) : nullptr;
  if (!bio) throw std::bad_alloc();
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl_.get(), bio, bio);
}

void TlsSession::start(Buffer& wire) {
  wire_ = &wire;
  if (!SSL_is_server(ssl_.get())) SSL_do_handshake(ssl_.get());
}

TlsSession::Decrypted TlsSession::decrypt(std::string_view records, char* into, size_t capacity) {
  incoming_ = records;
  size_t total = 0;
  while (!incoming_.empty()) {
    size_t count = 0;
    if (SSL_read_ex(ssl_.get(), into + total, capacity - total, &count) == 1) {
      total += count;
      continue;
    }
    const int error = SSL_get_error(ssl_.get(), 0);
    if (error == SSL_ERROR_WANT_READ) continue;
    incoming_ = {};
    if (error == SSL_ERROR_ZERO_RETURN) return {total, State::closed};
    note_failure();
    return {total, State::failed};
  }
  return {total, State::open};
}

void TlsSession::write(std::string_view bytes) {
  if (staged_.size() + bytes.size() < kRecordSize) return staged_.append(bytes);
  if (!staged_.empty()) {
    const size_t missing = kRecordSize - std::min(kRecordSize, staged_.size());
    staged_.append(bytes.substr(0, missing));
    bytes.remove_prefix(missing);
    seal();
  }
  const size_t whole = bytes.size() - bytes.size() % kRecordSize;
  if (whole > 0) encrypt(bytes.substr(0, whole));
  staged_.append(bytes.substr(whole));
}

void TlsSession::encrypt(std::string_view bytes) {
  size_t count = 0;
  if (lost_output_ || SSL_write_ex(ssl_.get(), bytes.data(), bytes.size(), &count) == 1) return;
  lost_output_ = true;
  note_failure();
}

void TlsSession::end() {
  seal();
  if (established() && !lost_output_ && SSL_shutdown(ssl_.get()) < 0) note_failure();
}

void TlsSession::note_failure() {
  const std::string reason = take_openssl_error();
  if (!error_.empty()) return;
  const long verdict = SSL_get_verify_result(ssl_.get());
  error_ = verdict == X509_V_OK ? reason : reason + ": " + X509_verify_cert_error_string(verdict);
}

bool TlsSession::established() const { return SSL_is_init_finished(ssl_.get()) == 1; }

bool TlsSession::asked_for_certificate() const { return (SSL_get_verify_mode(ssl_.get()) & SSL_VERIFY_PEER) != 0; }

std::string_view TlsSession::server_name() const {
  const char* name = SSL_get_servername(ssl_.get(), TLSEXT_NAMETYPE_host_name);
  return name ? name : "";
}

std::string_view TlsSession::protocol() const {
  const unsigned char* name = nullptr;
  unsigned length = 0;
  SSL_get0_alpn_selected(ssl_.get(), &name, &length);
  return {reinterpret_cast<const char*>(name), length};
}

}  // namespace fairlead::net
