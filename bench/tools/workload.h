// What the clients and the backend send each other, and how each checks what arrives.
#pragma once

#include <algorithm>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "loop.h"
#include "script.h"

namespace bench {

// A size that no run reaches.
constexpr uint64_t kEndless = uint64_t{1} << 40;

// The driver maps these too, to read them at the same moment as the proxy's CPU clock.
struct Counters {
  volatile uint64_t operations;
  volatile uint64_t bytes;
  volatile uint64_t side_requests;
};

// An endless run of random bytes, in which any offset can be sent or checked without a copy.
class Pattern {
 public:
  // With `grpc`, it is a run of well-formed gRPC messages of `size` bytes each, prefix included.
  Pattern(uint64_t size, bool grpc, unsigned seed) : period_(grpc && size < kEndless ? size : kPrime) {
    std::minstd_rand random(seed);
    bytes_.resize(period_ + kQuantum);
    std::generate_n(bytes_.begin(), period_, [&] { return static_cast<char>(random()); });
    if (grpc) {
      const uint32_t length = htonl(static_cast<uint32_t>(period_ - 1 - sizeof length));
      bytes_[0] = 0;
      std::memcpy(&bytes_[1], &length, sizeof length);
    }
    for (size_t i = period_; i < bytes_.size(); ++i) bytes_[i] = bytes_[i - period_];
  }

  // Returns one quantum at most.
  std::string_view at(uint64_t offset, uint64_t size) const {
    return {&bytes_[offset % period_], std::min<uint64_t>(size, kQuantum)};
  }

 private:
  // No buffer's size is a multiple of it, so a lost or repeated buffer shows.
  static constexpr size_t kPrime = 65521;

  size_t period_;
  std::string bytes_;
};

// One operation sends `up` bytes and gets `down` bytes back.
struct Flow {
  std::string path;
  uint64_t up;
  uint64_t down;
  // Whether operations follow each other on one upgraded or gRPC stream. If not, each is a request.
  bool stream;
  bool grpc;
  Pattern request{up, grpc, 1};
  Pattern response{down, grpc, 2};

  std::string_view method() const { return grpc || (up > 0 && !stream) ? "POST" : "GET"; }
};

struct Workload {
  const Flow& main;
  const Flow& bulk;
  // Extra request fields, each named with kPaddingPrefix.
  std::vector<std::pair<std::string, std::string>> padding;
  int32_t window;
  Counters* counters;
  const Script& script;
  const Role& backend;

  static constexpr std::string_view kPaddingPrefix = "x-padding-";

  const Flow& flow_at(std::string_view path) const {
    if (path != main.path && path != bulk.path) fail("the backend got a request for " + std::string(path));
    return path == main.path ? main : bulk;
  }
};

// One end's progress through a request or a stream.
class Transfer {
 public:
  Transfer() = default;
  Transfer(const Pattern& out, const Pattern& in, Counters* counters) : out_(&out), in_(&in), counters_(counters) {}

  void owe(uint64_t size) { owed_ += size; }
  uint64_t owed() const { return owed_; }
  std::string_view next(uint64_t limit = kQuantum) const { return out_->at(sent_, std::min(owed_, limit)); }

  void advance(size_t size) {
    sent_ += size;
    owed_ -= size;
  }

  uint64_t received() const { return received_; }

  void check(std::string_view bytes) {
    if (bytes != in_->at(received_, bytes.size())) fail("wrong bytes after " + std::to_string(received_));
    received_ += bytes.size();
    counters_->bytes = counters_->bytes + bytes.size();
  }

 private:
  const Pattern* out_ = nullptr;
  const Pattern* in_ = nullptr;
  Counters* counters_ = nullptr;
  uint64_t sent_ = 0;
  uint64_t owed_ = 0;
  uint64_t received_ = 0;
};

// The backend's end: it owes `down` bytes for each `up` bytes of a stream, or for a whole request.
struct Answer {
  Answer() = default;
  Answer(const Workload& workload, std::string_view path)
      : flow(&workload.flow_at(path)), transfer(flow->response, flow->request, workload.counters) {}

  void on_data(std::string_view bytes) {
    const uint64_t before = transfer.received();
    transfer.check(bytes);
    if (flow->stream) transfer.owe((transfer.received() / flow->up - before / flow->up) * flow->down);
  }

  void on_request_end() {
    if (transfer.received() != flow->up) fail("the backend got a body of the wrong length");
    transfer.owe(flow->down);
  }

  const Flow* flow = nullptr;
  Transfer transfer;
};

}  // namespace bench
