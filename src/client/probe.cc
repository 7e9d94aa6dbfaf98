#include "client/probe.h"

#include "client/client.h"
#include "http/websocket.h"
#include "http/websocket_codec.h"
#include "stream/endpoint.h"

namespace fairlead::client {
namespace {

constexpr size_t kMostRecorded = 1024 * 1024;

Fields copy_fields(const http::Head& head) {
  Fields fields;
  for (const http::Field& field : head.fields) fields.emplace_back(field.name, field.value);
  return fields;
}

}  // namespace

class Probe::Runner final : public stream::Endpoint {
 public:
  Runner(const Probe& probe, Transcript& seen) : probe_(probe), seen_(seen) {}

  void start(stream::Stream& call, net::Duration deadline) {
    deadline_.start(deadline);
    link(*this, call);
    http::Head request;
    request.method = probe_.method_;
    request.target = request.arena.keep(probe_.target_);
    request.upgrade = probe_.upgrade_;
    request.grpc = request.accepts_trailers = probe_.grpc_;
    if (probe_.grpc_) request.add("content-type", "application/grpc", http::Known::content_type);
    if (probe_.length_) request.set_content_length(*probe_.length_);
    if (is_websocket()) accept_ = http::offer_websocket(request, {});
    request.add_all(probe_.fields_);
    scripted_ = probe_.upgrade_.empty();
    peer().write_head(request, probe_.method_ == "GET" || !probe_.upgrade_.empty());
    advance();
  }

 private:
  bool is_websocket() const { return probe_.upgrade_ == "websocket"; }
  bool congested() const override { return false; }
  void on_resume() override {}

  void write_head(http::Head& head, bool last) override {
    if (head.is_interim()) return;
    seen_.status = head.status;
    seen_.fields = copy_fields(head);
    // After any other status, the body is read for what it may explain.
    scripted_ = head.status == (probe_.upgrade_.empty() ? 200 : 101);
    if (scripted_ && is_websocket() && head.find("sec-websocket-accept") != accept_) {
      return conclude("Sec-WebSocket-Accept is wrong");
    }
    last&& head.status != 101 ? write_end(nullptr) : advance();
  }

  void write_data(std::string_view data) override {
    const bool framed = scripted_ && is_websocket();
    framed ? codec_.receive(data) : record(data);
    framed&& codec_.finished() ? write_end(nullptr) : advance();
  }

  void write_end(http::Head* trailers) override {
    seen_.ended = true;
    if (trailers) seen_.trailers = copy_fields(*trailers);
    advance();
    conclude("");
  }

  void on_closed(const stream::Ending& ending) override {
    conclude(ending.detail.empty() ? "the stream was closed" : ending.detail);
  }

  void record(std::string_view data) { seen_.body += data.substr(0, kMostRecorded - seen_.body.size()); }

  void advance() {
    if (std::exchange(advancing_, true)) return;
    while (scripted_ && !retired() && !pause_.running()) {
      if (seen_.steps_done == probe_.steps_.size()) {
        seen_.passed = true;
        conclude("");
      } else if (take(probe_.steps_[seen_.steps_done])) {
        next_step();
      } else {
        break;
      }
    }
    advancing_ = false;
  }

  // False if the step has to wait.
  bool take(const Step& step) {
    if (const auto* data = std::get_if<std::string>(&step)) {
      is_websocket() ? codec_.send(*data, /*text=*/false) : peer().write_data(*data);
    } else if (const auto* time = std::get_if<net::Duration>(&step)) {
      pause_.start(*time);
      return false;
    } else if (std::holds_alternative<End>(step)) {
      peer().write_end(nullptr);
    } else {
      return std::get<std::function<bool(const Transcript&)>>(step)(seen_);
    }
    return true;
  }

  void next_step() {
    ++seen_.steps_done;
    step_began_ = net::Clock::now();
  }

  void conclude(const std::string& error) {
    if (retired()) return;
    seen_.error = error;
    seen_.elapsed = net::Clock::now() - began_;
    seen_.in_last_step = net::Clock::now() - step_began_;
    deadline_.stop();
    pause_.stop();
    finish({stream::Reason::cancelled});
    net::Loop::current().stop();
  }

  const Probe& probe_;
  Transcript& seen_;
  std::string accept_;
  bool scripted_ = false;
  bool advancing_ = false;
  net::Time began_ = net::Clock::now();
  net::Time step_began_ = began_;
  http::WebSocketCodec codec_{http::WebSocketCodec::Role::client,
                              [this](std::string_view payload, bool) { record(payload); },
                              [this](std::string_view bytes) { peer().write_data(bytes); }};
  net::Timer pause_{[this] {
    next_step();
    advance();
  }};
  net::Timer deadline_{[this] {
    seen_.timed_out = true;
    conclude("timed out");
  }};
};

std::string_view Transcript::field(std::string_view name) const {
  for (const Fields* part : {&fields, &trailers}) {
    for (const auto& [key, value] : *part) {
      if (net::equals_nocase(key, name)) return value;
    }
  }
  return {};
}

Probe Probe::get(std::string target) { return {"GET", std::move(target)}; }

Probe Probe::post(std::string target, std::optional<uint64_t> length) {
  Probe probe("POST", std::move(target));
  probe.length_ = length;
  return probe;
}

Probe Probe::grpc(std::string target) {
  Probe probe = post(std::move(target));
  probe.grpc_ = true;
  return probe;
}

Probe Probe::websocket(std::string target) {
  Probe probe = get(std::move(target));
  probe.upgrade_ = "websocket";
  return probe;
}

Probe Probe::spdy(std::string target, std::string stream_protocol) {
  Probe probe = post(std::move(target), 0);
  probe.upgrade_ = "SPDY/3.1";
  return probe.with("X-Stream-Protocol-Version", std::move(stream_protocol));
}

Probe& Probe::with(std::string name, std::string value) {
  fields_.emplace_back(std::move(name), std::move(value));
  return *this;
}

Probe& Probe::send(std::string data) {
  steps_.emplace_back(std::move(data));
  return *this;
}

Probe& Probe::pause(net::Duration time) {
  steps_.emplace_back(time);
  return *this;
}

Probe& Probe::end() {
  steps_.emplace_back(End{});
  return *this;
}

Probe& Probe::until(std::function<bool(const Transcript&)> condition) {
  steps_.emplace_back(std::move(condition));
  return *this;
}

Probe& Probe::until_head() {
  return until([](const Transcript& seen) { return seen.status != 0; });
}

Probe& Probe::until_lines(long count) {
  return until([count](const Transcript& seen) { return std::ranges::count(seen.body, '\n') >= count; });
}

Probe& Probe::until_end() {
  return until([](const Transcript& seen) { return seen.ended; });
}

Probe& Probe::echo(const std::string& message, int times) {
  for (; times > 0; --times) {
    echoed_ += message;
    send(message).until([expected = echoed_](const Transcript& seen) { return seen.body == expected; });
  }
  return *this;
}

Transcript Probe::run(const Backend& backend, net::Duration deadline) const {
  net::Loop& loop = net::Loop::current();
  Client client(2 * deadline + std::chrono::seconds(1));  // so that the probe's own deadline comes first
  Destination destination;
  Transcript seen;
  auto& runner = net::spawn<Runner>(*this, seen);
  runner.start(client.open(backend, destination), deadline);
  if (!runner.retired()) loop.run();
  loop.destroy_residents();
  seen.connected = destination.version.has_value();
  return seen;
}

std::string grpc_message(std::string_view payload) {
  return std::string(4, '\0') + static_cast<char>(payload.size()) + std::string(payload);
}

std::string spdy_ping() { return {"\x80\x03\x00\x06\x00\x00\x00\x04\x00\x00\x00\x01", 12}; }

}  // namespace fairlead::client
