#include <format>
#include <limits>

#include "echo/behaviours.h"
#include "http/escapes.h"
#include "net/number.h"
#include "stream/responder.h"

namespace fairlead::echo {
namespace {

// Null if it is given and is not a number.
template <typename T>
std::optional<T> parameter(const http::Head& request, std::string_view name, T otherwise) {
  const auto text = http::query_parameter(request.query(), name);
  return text ? net::parse_number<T>(*text) : otherwise;
}

// Produces `count` units, a piece for each turn of its timer, and only while the reader keeps up.
class Source : public stream::Responder {
 protected:
  Source(uint64_t count, uint32_t interval_ms) : left_(count), interval_ms_(interval_ms) {}

  virtual http::Head make_head(uint64_t count) = 0;
  // Returns how many units it wrote.
  virtual uint64_t produce(uint64_t left) = 0;

 private:
  void write_head(http::Head& request, bool) final {
    const auto count = parameter(request, "count", left_);
    const auto interval = parameter(request, "interval", interval_ms_);
    if (!count || !interval) {
      return on_bad_request({stream::Reason::bad_request, "count and interval must be whole numbers"}, &request);
    }
    left_ = request.method == "HEAD" ? 0 : *count;
    interval_ms_ = *interval;
    http::Head head = make_head(*count);
    sign(head, request);
    peer().write_head(head, false);
    step();
  }

  void step() {
    paused_ = peer().congested();
    if (paused_ || retired()) return;
    if (left_ > 0) left_ -= produce(left_);
    if (left_ > 0) return timer_.start(std::chrono::milliseconds(interval_ms_));
    peer().write_end(nullptr);
    finish();
  }

  void on_resume() final {
    if (std::exchange(paused_, false)) timer_.start({});
  }

  bool pass_hang_up() final {
    if (interval_ms_ > 0) finish({stream::Reason::cancelled});
    return true;
  }

  uint64_t left_;
  uint32_t interval_ms_;
  bool paused_ = false;
  net::Timer timer_{[this] { step(); }};
};

class Ticker final : public Source {
 public:
  explicit Ticker(bool events) : Source(std::numeric_limits<uint64_t>::max(), 1000), events_(events) {}

 private:
  http::Head make_head(uint64_t) override {
    return stream::response_head(200, events_ ? "text/event-stream" : "application/json");
  }

  uint64_t produce(uint64_t) override {
    const std::string event = std::format(R"({{"type":"ADDED","object":{{"sequence":{}}}}})", ++sequence_);
    peer().write_data(events_ ? "data: " + event + "\n\n" : event + '\n');
    return 1;
  }

  bool events_;
  uint64_t sequence_ = 0;
};

class ByteSource final : public Source {
 public:
  ByteSource() : Source(1024, 0) {}

 private:
  http::Head make_head(uint64_t count) override {
    http::Head head = stream::response_head(200, "application/octet-stream");
    head.set_content_length(count);
    return head;
  }

  uint64_t produce(uint64_t left) override {
    static const std::string block(net::Socket::kReadSize, 'x');
    const std::string_view piece = std::string_view(block).substr(0, left);
    peer().write_data(piece);
    return piece.size();
  }
};

}  // namespace

stream::Stream& ticker(bool server_sent_events) { return net::spawn<Ticker>(server_sent_events); }
stream::Stream& byte_source() { return net::spawn<ByteSource>(); }

}  // namespace fairlead::echo
