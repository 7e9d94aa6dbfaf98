// A socket, with or without TLS, that makes one `recv` and one `send` for each turn of the loop.
#pragma once

#include <openssl/ssl.h>

#include <string>
#include <string_view>

#include "loop.h"

namespace bench {

// Both contexts allow only TLS 1.3, X25519 and AES-128-GCM, so that every proxy does the same work.
SSL_CTX* make_client_context(bool http2);
SSL_CTX* make_server_context(const std::string& certificate, const std::string& key);
void use_certificate(SSL_CTX* context, const std::string& certificate, const std::string& key);

class Connection : public Watcher {
 public:
  // Takes over `tls`, which is null for a plain socket.
  Connection(Loop& loop, int fd, SSL* tls);
  void on_ready(uint32_t events) final;

 protected:
  virtual void receive(std::string_view bytes) = 0;
  // Queues about one quantum at most, and returns whether more is waiting.
  virtual bool produce() = 0;
  // The peer has closed or broken the connection.
  virtual void on_lost(const std::string& /*reason*/) {}

  void queue(std::string_view bytes) { (tls_ ? unsealed_ : wire_) += bytes; }
  // Like `queue`, but spares a copy of a large piece. Returns how much it took.
  size_t offer(std::string_view bytes);
  size_t queued() const { return unsealed_.size() + wire_.size(); }
  void flush();
  void hang_up();
  SSL* tls() const { return tls_.get(); }

 private:
  static BIO_METHOD* make_bio_method();
  void read();
  void decrypt(std::string_view bytes);
  void seal(std::string_view bytes);
  size_t transmit(std::string_view extra);
  void lose(const std::string& reason);

  std::unique_ptr<SSL, decltype(&SSL_free)> tls_;
  std::string_view undecrypted_;
  std::string unsealed_;
  std::string wire_;
  bool reading_ = false;
};

}  // namespace bench
