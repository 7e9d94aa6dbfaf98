#pragma once

#include <string>
#include <string_view>

#include "net/buffer.h"
#include "net/openssl.h"

namespace fairlead::net {

// One TLS connection, between byte ranges. It does no I/O, so a socket can move many records in one system call.
class TlsSession {
 public:
  static constexpr size_t kRecordSize = 16 * 1024;
  enum class State { open, closed, failed };
  struct Decrypted {
    size_t count;
    State state;
  };

  explicit TlsSession(Owned<SSL> ssl);

  // Records are appended to `wire` from now on; a client's first flight is there at once.
  void start(Buffer& wire);
  // Takes all of `records`, and advances the handshake. `capacity` must exceed their size by one record.
  Decrypted decrypt(std::string_view records, char* into, size_t capacity);

  // Encrypts whole records and stages the rest, so that small writes share a record.
  void write(std::string_view bytes);
  Buffer& staged() { return staged_; }
  void seal() {
    if (staged_.empty()) return;
    encrypt(staged_.view());
    staged_.clear();
  }
  void end();
  // OpenSSL refused a write. Nothing is sent after that, since it would follow a hole.
  bool lost_output() const { return lost_output_; }

  bool established() const;
  bool asked_for_certificate() const;
  std::string_view server_name() const;  // from SNI
  SSL* ssl() const { return ssl_.get(); }
  std::string_view protocol() const;  // as ALPN chose it
  const std::string& error() const { return error_; }

 private:
  struct Transport;
  void encrypt(std::string_view bytes);
  void note_failure();

  Owned<SSL> ssl_;
  Buffer* wire_ = nullptr;
  std::string_view incoming_;
  Buffer staged_;
  std::string error_;
  bool lost_output_ = false;
};

}  // namespace fairlead::net
