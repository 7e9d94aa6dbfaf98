#include "load.h"

#include <utility>

#include "connection.h"
#include "protocols.h"

namespace bench {
namespace {

constexpr size_t kOpeningAtOnce = 32;
constexpr std::chrono::microseconds kKeystrokePause{500};

}  // namespace

void Caller::start() {
  if (!flow.stream || expected == 0) {
    transfer = Transfer(flow.request, flow.response, load.workload.counters);
    expected = 0;
  }
  transfer.owe(flow.up);
  expected += flow.down;
  resting = false;
  started = Clock::now();
  if (channel == nullptr) load.connect(std::array{this});
  channel->send(*this);
}

void Caller::on_sent(size_t size) {
  transfer.advance(size);
  if (flow.up == kEndless) load.mark_present(*this);
}

void Caller::on_data(std::string_view bytes) {
  transfer.check(bytes);
  if (transfer.received() > expected) fail("the reply is too long");
  if (flow.down == kEndless) load.mark_present(*this);
  if (flow.stream && transfer.received() == expected) load.complete(*this);
}

void Caller::on_response_end() {
  if (flow.stream || transfer.received() != expected) fail("the reply ended early");
  load.complete(*this);
}

Load::Load(Loop& loop, const Workload& work, const LoadOptions& settings)
    : workload(work), options(settings), loop_(loop), tls_(options.tls ? make_client_context(options.http2) : nullptr) {
  if (!options.certificate.empty()) use_certificate(tls_, options.certificate, options.key);
}

void Load::open(size_t connections) {
  unopened_ = connections;
  opening_ = report_due_ = true;
}

void Load::open_one() {
  std::vector<Caller*> callers;
  const auto add = [&](const Flow& flow) { callers.push_back(&callers_.emplace_back(Caller{*this, flow})); };
  for (size_t i = 0; i < options.streams; ++i) add(workload.main);
  if (options.beside_bulk) add(workload.bulk);
  // An HTTP/1.1 caller makes a connection of its own when it starts.
  if (options.http2) connect(callers);
  for (Caller* caller : callers) {
    await(*caller);
    caller->start();
  }
}

void Load::connect(std::span<Caller* const> callers) {
  const std::string& host = workload.script.hosts[connections_made_++ % workload.script.hosts.size()];
  SSL* tls = nullptr;
  if (tls_ != nullptr) {
    tls = SSL_new(tls_);
    SSL_set_connect_state(tls);
    SSL_set_tlsext_host_name(tls, host.c_str());
    SSL_set_session(tls, callers.front()->session.get());
  }
  Channel& channel = (options.http2 ? add_http2_client : add_http1_client)(loop_, dial(options.port), tls, workload);
  for (Caller* caller : callers) {
    caller->channel = &channel;
    caller->host = host;
  }
}

std::string_view Load::next_varied() {
  const std::vector<std::string>& varied = workload.script.varied;
  return varied.empty() ? std::string_view() : varied[varied_sent_++ % varied.size()];
}

void Load::call_roll() {
  report_due_ = true;
  for (Caller& caller : callers_) await(caller);
  wake_resting();
}

void Load::begin() {
  begun_ = true;
  latencies_ns_.clear();
}

void Load::await(Caller& caller) {
  caller.awaited = true;
  ++awaited_;
}

void Load::mark_present(Caller& caller) {
  if (std::exchange(caller.awaited, false)) --awaited_;
}

void Load::complete(Caller& caller) {
  const Clock::time_point now = Clock::now();
  latencies_ns_.push_back(std::chrono::nanoseconds(now - caller.started).count());
  workload.counters->operations = workload.counters->operations + 1;
  mark_present(caller);
  next_keystroke_ = now + kKeystrokePause;
  caller.resting = opening_ || options.idle || options.paced;
  if (!caller.resting) caller.start();
}

void Load::wake_resting() {
  for (Caller& caller : callers_) {
    if (caller.resting) caller.start();
  }
}

void Load::tick() {
  for (; unopened_ > 0 && awaited_ < kOpeningAtOnce; --unopened_) open_one();
  if (options.paced && Clock::now() >= next_keystroke_) wake_resting();
  if (!report_due_ || awaited_ > 0) return;
  std::printf("ok %ld %ld\n", percentile(50), percentile(99));
  std::fflush(stdout);
  report_due_ = opening_ = false;
  if (!options.idle) wake_resting();
}

int64_t Load::percentile(size_t percent) {
  if (latencies_ns_.empty()) return 0;
  const auto rank = latencies_ns_.begin() + static_cast<ptrdiff_t>(latencies_ns_.size() * percent / 100);
  std::nth_element(latencies_ns_.begin(), rank, latencies_ns_.end());
  return *rank;
}

}  // namespace bench
