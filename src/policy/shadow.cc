#include "policy/shadow.h"

#include "net/random.h"

namespace fairlead::policy {
namespace {

constexpr size_t kMostBacklog = 1024 * 1024;
constexpr int kMostShadows = 256;  // for each worker
constexpr auto kPatienceForAnswer = std::chrono::seconds(10);

thread_local int live_shadows = 0;

http::Head copy_of(const http::Head& head) {
  http::Head copy;
  copy.method = copy.arena.keep(head.method);
  copy.target = copy.arena.keep(head.target);
  copy.authority = copy.arena.keep(head.authority);
  copy.content_length = head.content_length;
  copy.version = head.version;
  copy.chunked = head.chunked;
  copy.accepts_trailers = head.accepts_trailers;
  copy.announces_trailers = head.announces_trailers;
  copy.grpc = head.grpc;
  copy.hops = head.hops;
  for (const http::Field& field : head.fields) copy.add(copy.arena.keep(field.name), field.value, field.known);
  return copy;
}

}  // namespace

class Shadows::Shadow final : public stream::Endpoint, public Unfinished {
 public:
  explicit Shadow(BackendPointer backend) : backend_(std::move(backend)) { ++live_shadows; }
  ~Shadow() override { --live_shadows; }

  void begin(client::Client& client, const http::Head& request, bool last) {
    link(*this, client.open(*backend_, destination_));
    http::Head copy = copy_of(request);
    if (last) await_answer();
    peer().write_head(copy, last);
  }
  void send(std::string_view data) {
    backlog_ = peer().congested() ? backlog_ + data.size() : 0;
    backlog_ > kMostBacklog ? cancel() : peer().write_data(data);
  }
  void end(const http::Head* trailers) {
    await_answer();
    http::Head copy = trailers ? copy_of(*trailers) : http::Head();
    peer().write_end(trailers ? &copy : nullptr);
  }
  void cancel() {
    Unfinished::unlink();
    finish({stream::Reason::cancelled});
  }

 private:
  bool congested() const override { return false; }
  void on_resume() override {}
  void on_closed(const stream::Ending&) override { cancel(); }
  void on_drain() override { cancel(); }
  void await_answer() {
    Unfinished::unlink();
    patience_.start(kPatienceForAnswer);
  }

  BackendPointer backend_;
  client::Destination destination_;
  size_t backlog_ = 0;
  net::Timer patience_{[this] { cancel(); }};
};

void Shadows::start(client::Client& client, const Mirror& mirror, const http::Head& request, bool last) {
  if (!request.upgrade.empty() || live_shadows >= kMostShadows) return;
  if (net::random_bits() % mirror.denominator >= mirror.numerator) return;
  Shadow& shadow = net::spawn<Shadow>(mirror.backend);
  unfinished_.push_back(shadow);
  shadow.begin(client, request, last);
}

void Shadows::write_data(std::string_view data) {
  if (empty()) return;
  // Each may leave the list as it is written to.
  net::List<Unfinished> waiting = std::move(unfinished_);
  while (!waiting.empty()) {
    auto& shadow = static_cast<Shadow&>(waiting.front());
    unfinished_.splice(unfinished_.end(), waiting, waiting.begin());
    shadow.send(data);
  }
}

void Shadows::write_end(const http::Head* trailers) {
  while (!empty()) static_cast<Shadow&>(unfinished_.front()).end(trailers);
}

void Shadows::let_go() {
  while (!empty()) static_cast<Shadow&>(unfinished_.front()).cancel();
}

}  // namespace fairlead::policy
