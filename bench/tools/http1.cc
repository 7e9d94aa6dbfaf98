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
constexpr std::string_view kPod = "X-Pod: ";

bool begins_with(std::string_view line, std::string_view name) {
  return line.size() >= name.size() && strncasecmp(line.data(), name.data(), name.size()) == 0;
}

struct Head {
  explicit Head(std::string_view text) : whole(text), first_line(text.substr(0, text.find('\r'))) {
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

  // Of the first field whose line starts with `start`.
  std::string_view value_after(std::string_view start) const {
    const size_t line = find_line(whole, start);
    if (line == std::string_view::npos) return {};
    const std::string_view rest = whole.substr(line + start.size());
    return rest.substr(0, rest.find_first_of(";\r"));
  }

  std::string_view whole;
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

  void queue_line(std::string_view line) {
    queue(line);
    if (!line.empty()) queue("\r\n");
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
    const Script& script = workload_.script;
    queue(script.method.empty() ? flow.method() : script.method);
    queue(" ");
    queue(script.target.empty() ? flow.path : script.target);
    queue(" HTTP/1.1\r\nUser-Agent: bench\r\nAccept: */*\r\n");
    queue_field("Host", caller_->host);
    for (const std::string& line : script.client.sends) queue_line(line);
    queue_line(caller_->load.next_varied());
    if (!cookie_.empty()) queue_field("Cookie", cookie_);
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
    if (head.second_word() != (upgraded_ ? std::string_view("101") : workload_.script.client.status)) {
      fail("the reply was " + std::string(head.first_line));
    }
    workload_.script.client.check(head.whole);
    if (workload_.script.sticky) check_pod(head);
    return upgraded_ ? kEndless : head.length;
  }

  void check_pod(const Head& head) {
    if (pod_.empty()) {
      pod_ = head.value_after(kPod);
      cookie_ = head.value_after("Set-Cookie: ");
    }
    if (pod_.empty() || head.value_after(kPod) != pod_) fail("a client did not stay with its pod");
  }

  // A refusal or a redirect is in the proxy's own words.
  void on_body(std::string_view bytes) override {
    if (caller_->flow.down > 0) caller_->on_data(bytes);
  }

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
  std::string pod_;
  std::string cookie_;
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
    workload_.backend.check(head.whole);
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
    if (&workload_.backend == &workload_.script.side) {
      workload_.counters->side_requests = workload_.counters->side_requests + 1;
    }
    queue("HTTP/1.1 ");
    queue(workload_.backend.status);
    queue(" OK\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\nContent-Type: application/octet-stream\r\n");
    for (const std::string& line : workload_.backend.sends) queue_line(line);
    queue_line(pod_line_);
    queue_field("Content-Length", std::to_string(answer_.flow->down));
    queue("\r\n");
  }

  Answer answer_;
  std::string pod_line_ = workload_.script.sticky ? std::string(kPod) + std::to_string(local_ip(fd())) : "";
};

}  // namespace

Channel& add_http1_client(Loop& loop, int fd, SSL* tls, const Workload& workload) {
  return loop.add<Client>(fd, tls, workload);
}

void add_http1_backend(Loop& loop, int fd, SSL* tls, const Workload& workload) { loop.add<Backend>(fd, tls, workload); }

}  // namespace bench
