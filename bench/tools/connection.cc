#include "connection.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <sys/uio.h>

#include <algorithm>

namespace bench {
namespace {

constexpr size_t kRecordSize = 16 * 1024;

std::string tls_error() {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return reason != nullptr ? std::string("TLS: ") + reason : "closed";
}

SSL_CTX* make_context(const SSL_METHOD* method) {
  SSL_CTX* context = SSL_CTX_new(method);
  if (context == nullptr || SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) != 1 ||
      SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") != 1 ||
      SSL_CTX_set1_groups_list(context, "X25519") != 1) {
    fail(tls_error());
  }
  return context;
}

// The driver made the certificate a moment ago; building its chain would only slow the load.
int check_name(X509_STORE_CTX* chain, void*) {
  const auto* tls = static_cast<SSL*>(X509_STORE_CTX_get_ex_data(chain, SSL_get_ex_data_X509_STORE_CTX_idx()));
  const char* name = SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name);
  if (X509_check_host(X509_STORE_CTX_get0_cert(chain), name, 0, 0, nullptr) != 1) {
    fail(std::string("the certificate is not for ") + name);
  }
  return 1;
}

}  // namespace

SSL_CTX* make_client_context(bool http2) {
  SSL_CTX* context = make_context(TLS_client_method());
  const std::string_view alpn = http2 ? "\2h2" : "\10http/1.1";
  SSL_CTX_set_alpn_protos(context, reinterpret_cast<const uint8_t*>(alpn.data()), static_cast<unsigned>(alpn.size()));
  SSL_CTX_set_cert_verify_callback(context, check_name, nullptr);
  return context;
}

SSL_CTX* make_server_context(const std::string& certificate, const std::string& key) {
  SSL_CTX* context = make_context(TLS_server_method());
  use_certificate(context, certificate, key);
  return context;
}

void use_certificate(SSL_CTX* context, const std::string& certificate, const std::string& key) {
  if (SSL_CTX_use_certificate_chain_file(context, certificate.c_str()) != 1 ||
      SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) != 1) {
    fail(tls_error());
  }
}

// OpenSSL reads from and writes to our buffers, so that many records share one system call.
BIO_METHOD* Connection::make_bio_method() {
  BIO_METHOD* method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "connection");
  BIO_meth_set_write_ex(method, [](BIO* bio, const char* data, size_t size, size_t* written) {
    static_cast<Connection*>(BIO_get_data(bio))->wire_.append(data, size);
    *written = size;
    return 1;
  });
  BIO_meth_set_read_ex(method, [](BIO* bio, char* data, size_t size, size_t* copied) {
    std::string_view& input = static_cast<Connection*>(BIO_get_data(bio))->undecrypted_;
    *copied = input.copy(data, size);
    input.remove_prefix(*copied);
    BIO_set_retry_read(bio);
    return *copied > 0 ? 1 : 0;
  });
  BIO_meth_set_ctrl(method, [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
  return method;
}

Connection::Connection(Loop& loop, int fd, SSL* tls) : Watcher(loop, fd), tls_(tls, SSL_free) {
  if (tls == nullptr) return;
  static BIO_METHOD* const method = make_bio_method();
  BIO* bio = BIO_new(method);
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(tls, bio, bio);
  SSL_do_handshake(tls);
}

void Connection::on_ready(uint32_t events) {
  if ((events & ~EPOLLOUT) != 0) {
    reading_ = true;
    read();
    reading_ = false;
  }
  flush();
}

void Connection::read() {
  static std::array<char, kQuantum> buffer;
  const ssize_t count = recv(fd(), buffer.data(), buffer.size(), 0);
  if (count <= 0) {
    if (count == 0 || errno != EAGAIN) lose(count == 0 ? "closed" : std::strerror(errno));
    return;
  }
  const std::string_view bytes(buffer.data(), static_cast<size_t>(count));
  tls_ ? decrypt(bytes) : receive(bytes);
}

void Connection::decrypt(std::string_view bytes) {
  static std::array<char, kRecordSize> record;
  for (undecrypted_ = bytes; is_open() && !undecrypted_.empty();) {
    const int count = SSL_read(tls(), record.data(), static_cast<int>(record.size()));
    if (count > 0) {
      receive({record.data(), static_cast<size_t>(count)});
    } else if (SSL_get_error(tls(), count) != SSL_ERROR_WANT_READ) {
      lose(tls_error());
    }
  }
}

void Connection::seal(std::string_view bytes) {
  if (!bytes.empty() && SSL_write(tls(), bytes.data(), static_cast<int>(bytes.size())) <= 0) fail(tls_error());
}

size_t Connection::offer(std::string_view bytes) {
  if (bytes.size() < kRecordSize || !unsealed_.empty()) {
    queue(bytes);
  } else if (tls_) {
    seal(bytes);
  } else {
    return transmit(bytes);
  }
  return bytes.size();
}

// Sends the queue and then `extra`, and returns how much of `extra` went. An error shows at the next read.
size_t Connection::transmit(std::string_view extra) {
  if (wire_.empty() && extra.empty()) return 0;
  std::array<iovec, 2> pieces{{{wire_.data(), wire_.size()}, {const_cast<char*>(extra.data()), extra.size()}}};
  msghdr message{};
  message.msg_iov = pieces.data();
  message.msg_iovlen = pieces.size();
  const auto sent = static_cast<size_t>(std::max<ssize_t>(sendmsg(fd(), &message, MSG_NOSIGNAL), 0));
  const size_t from_queue = std::min(sent, wire_.size());
  wire_.erase(0, from_queue);
  return sent - from_queue;
}

void Connection::flush() {
  if (reading_ || !is_open()) return;
  bool more = false;
  if (!tls_ || SSL_is_init_finished(tls()) != 0) {
    more = wire_.size() >= kRecordSize || produce();
    seal(unsealed_);
    unsealed_.clear();
  }
  transmit({});
  watch(more || !wire_.empty() ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

void Connection::hang_up() {
  if (tls_) SSL_shutdown(tls());
  transmit({});
  close();
}

void Connection::lose(const std::string& reason) {
  on_lost(reason);
  close();
}

}  // namespace bench
