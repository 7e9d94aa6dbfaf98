// Closed-loop load: a fixed set of callers, each with one operation under way.
#pragma once

#include <openssl/ssl.h>

#include <deque>
#include <span>
#include <vector>

#include "workload.h"

namespace bench {

class Load;
struct Caller;

// The client's end of a connection.
class Channel {
 public:
  virtual ~Channel() = default;
  // Sends what the caller owes, after a request head unless its stream is already open.
  virtual void send(Caller& caller) = 0;
};

struct Caller {
  void start();
  void on_sent(size_t size);
  void on_data(std::string_view bytes);
  void on_response_end();

  Load& load;
  const Flow& flow;
  Channel* channel = nullptr;
  Transfer transfer{};
  uint64_t expected = 0;
  int32_t stream_id = 0;
  Clock::time_point started{};
  // Whether a roll call is waiting for this caller.
  bool awaited = false;
  bool resting = false;
  std::string_view host{};  // of its connection
  std::unique_ptr<SSL_SESSION, decltype(&SSL_SESSION_free)> session{nullptr, SSL_SESSION_free};
};

struct LoadOptions {
  uint16_t port = 0;
  bool http2 = false;
  bool tls = false;
  bool reconnect = false;
  bool resume = false;
  bool idle = false;
  bool beside_bulk = false;
  bool paced = false;
  size_t streams = 1;
  // Files, if the client has a certificate.
  std::string certificate;
  std::string key;
};

class Load {
 public:
  Load(Loop& loop, const Workload& work, const LoadOptions& settings);

  // Opens connections, a few at a time. Each makes one operation; when all have, they run freely.
  void open(size_t connections);
  // Waits for one more operation from every caller, idle ones too, so that none can be stuck unseen.
  void call_roll();
  // Ends the warm-up.
  void begin();
  bool has_begun() const { return begun_; }
  // Runs between turns of the loop. When `open` or `call_roll` is done, it prints "ok P50 P99", in nanoseconds.
  void tick();
  // The next of the script's varied fields, if it has any.
  std::string_view next_varied();

  const Workload& workload;
  const LoadOptions options;

 private:
  friend struct Caller;

  void open_one();
  void connect(std::span<Caller* const> callers);
  void await(Caller& caller);
  void mark_present(Caller& caller);
  void complete(Caller& caller);
  void wake_resting();
  int64_t percentile(size_t percent);

  Loop& loop_;
  SSL_CTX* tls_;
  std::deque<Caller> callers_;
  std::vector<int64_t> latencies_ns_;
  size_t connections_made_ = 0;
  size_t varied_sent_ = 0;
  size_t unopened_ = 0;
  size_t awaited_ = 0;
  bool opening_ = false;
  bool begun_ = false;
  bool report_due_ = false;
  Clock::time_point next_keystroke_;
};

}  // namespace bench
