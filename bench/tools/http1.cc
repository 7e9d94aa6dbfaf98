// HTTP/1.1 with declared lengths, and upgraded streams.
#include <strings.h>

#include <charconv>

#include "connection.h"
#include "protocols.h"

namespace bench {
namespace {

// Some proxies upgrade only WebSockets. None reads the frames, so raw bytes follow. The key is RFC 6455's example.
constexpr std::string_view kUpgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n";
constexpr std::string_view kOffer = "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n";
constexpr std::string_view kAccept = "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n";

bool begins_with(std::string_view line, std::string_view name) {
  return line.size() >= name.size() && strncasecmp(line.data(), name.data(), name.size()) == 0;
}

struct Head {
  explicit Head(std::string_view text) : first_line(text.substr(0, text.find('\r'))) {
    constexpr std::string_view kLength = "content-length: ";
    while (!(text = text.substr(text.find('\n') + 1)).empty()) {
      const std::string_view line = text.substr(0, text.find('\r'));
      if (begins_with(line, kLength)) std::from_chars(line.data() + kLength.size(), line.data() + line.size(), length);
      if (begins_with(line, "transfer-encoding:")) fail("a message lost its declared length");
      if (begins_with(line, Workload::kPaddingPrefix)) padding_bytes += line.size();
    }
  }

  // The path of a request, or the status of a response.
  std::string_view second_word() const {
    const std::string_view rest = first_line.substr(first_line.find(' ') + 1);
    return rest.substr(0, rest.find(' '));
  }

  std::string_view first_line;
  uint64_t length = 0;
  size_t padding_bytes = 0;
};

class Http1 : public Connection {
 public:
  Http1(Loop& loop, int fd, SSL* tls, const Workload& workload) : Connection(loop, fd, tls), workload_(workload) {}

 protected:
  // Returns the length of what follows the head.
  virtual uint64_t on_head(const Head& head) = 0;
  virtual void on_body(std::string_view bytes) = 0;
  virtual void on_end() = 0;

  void queue_field(std::string_view name, std::string_view value) {
    for (const std::string_view piece : std::array<std::string_view, 4>{name, ": ", value, "\r\n"}) queue(piece);
  }

  const Workload& workload_;

 private:
  void receive(std::string_view bytes) final {
    while (!bytes.empty() && is_open()) {
      if (unread_ > 0) {
        const std::string_view piece = bytes.substr(0, unread_);
        bytes.remove_prefix(piece.size());
        unread_ -= piece.size();
        on_body(piece);
      } else if (!read_head(bytes)) {
        return;
      }
      if (unread_ == 0) on_end();
    }
  }

  bool read_head(std::string_view& bytes) {
    constexpr std::string_view kBlankLine = "\r\n\r\n";
    const size_t held = partial_head_.size();
    const std::string_view text = held > 0 ? std::string_view(partial_head_ += bytes) : bytes;
    const size_t end = text.find(kBlankLine);
    if (end == std::string_view::npos) {
      if (held == 0) partial_head_ = bytes;
      return false;
    }
    unread_ = on_head(Head(text.substr(0, end + 2)));
    bytes.remove_prefix(end + kBlankLine.size() - held);
    partial_head_.clear();
    return true;
  }

  std::string partial_head_;
  uint64_t unread_ = 0;
};

class Client final : public Http1, public Channel {
 public:
  using Http1::Http1;

  void send(Caller& caller) override {
    caller_ = &caller;
    if (!upgraded_) queue_head(caller.flow);
    flush();
  }

 private:
  void queue_head(const Flow& flow) {
    queue(flow.method());
    queue(" ");
    queue(flow.path);
    queue(" HTTP/1.1\r\nUser-Agent: bench\r\nAccept: */*\r\n");
    queue_field("Host", kHost);
    for (const auto& [name, value] : workload_.padding) queue_field(name, value);
    if (flow.stream) {
      queue(kUpgrade);
      queue(kOffer);
    } else if (flow.up > 0) {
      queue_field("Content-Length", std::to_string(flow.up));
    }
    queue("\r\n");
  }

  bool produce() override {
    if (caller_->flow.stream && !upgraded_) return false;
    caller_->on_sent(offer(caller_->transfer.next()));
    return caller_->transfer.owed() > 0;
  }

  uint64_t on_head(const Head& head) override {
    upgraded_ = caller_->flow.stream;
    if (head.second_word() != (upgraded_ ? "101" : "200")) fail("the reply was " + std::string(head.first_line));
    return upgraded_ ? kEndless : head.length;
  }

  void on_body(std::string_view bytes) override { caller_->on_data(bytes); }

  void on_end() override {
    if (caller_->load.options.resume) {
      if (caller_->load.has_begun() && SSL_session_reused(tls()) == 0) fail("the TLS session was not resumed");
      caller_->session.reset(SSL_get1_session(tls()));
    }
    if (caller_->load.options.reconnect) {
      hang_up();
      caller_->channel = nullptr;
    }
    caller_->on_response_end();
  }

  void on_lost(const std::string& reason) override { fail("connection lost: " + reason); }

  Caller* caller_ = nullptr;
  bool upgraded_ = false;
};

class Backend final : public Http1 {
 public:
  using Http1::Http1;

 private:
  bool produce() override {
    if (answer_.transfer.owed() > 0) answer_.transfer.advance(offer(answer_.transfer.next()));
    return answer_.transfer.owed() > 0;
  }

  uint64_t on_head(const Head& head) override {
    size_t padding_bytes = 0;
    for (const auto& [name, value] : workload_.padding) padding_bytes += name.size() + 2 + value.size();
    if (head.padding_bytes != padding_bytes) fail("request fields were lost");
    answer_ = Answer(workload_, head.second_word());
    if (!answer_.flow->stream) return head.length;
    queue("HTTP/1.1 101 Switching Protocols\r\n");
    queue(kUpgrade);
    queue(kAccept);
    queue("\r\n");
    return kEndless;
  }

  void on_body(std::string_view bytes) override { answer_.on_data(bytes); }

  void on_end() override {
    answer_.on_request_end();
    queue("HTTP/1.1 200 OK\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\nContent-Type: application/octet-stream\r\n");
    queue_field("Content-Length", std::to_string(answer_.flow->down));
    queue("\r\n");
  }

  Answer answer_;
};

}  // namespace

Channel& add_http1_client(Loop& loop, int fd, SSL* tls, const Workload& workload) {
  return loop.add<Client>(fd, tls, workload);
}

void add_http1_backend(Loop& loop, int fd, SSL* tls, const Workload& workload) { loop.add<Backend>(fd, tls, workload); }

}  // namespace bench
