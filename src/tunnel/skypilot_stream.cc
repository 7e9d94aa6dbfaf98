#include "tunnel/skypilot_stream.h"

namespace fairlead::tunnel {
namespace {

constexpr char kSkyData = 0;
constexpr char kSkyPing = 1;
constexpr char kSkyLatency = 2;
constexpr size_t kSkyPingSize = 5;
constexpr size_t kSkyLatencySize = 9;
constexpr size_t kLargestSkyMessage = 64 * 1024;
constexpr auto kWaitForFirstByte = std::chrono::seconds(3);

}  // namespace

SkyPilotStream::SkyPilotStream(Service& service, Admission admission, bool offers_types)
    : link_(net::spawn<WebSocketEnd>(http::WebSocketRole::server, static_cast<Handler&>(*this))),
      pass_(service, std::move(admission), "skypilot", *this),
      framing_(offers_types ? Framing::unknown : Framing::raw) {}

// The newest client offers types even when told not to use them, and sends nothing until it has had a message. So it
// gets an empty one, which it ignores in either framing, and its first byte shows which it uses.
// Pings keep the proxies in front from cutting a quiet raw session, whose client sends no pings.
void SkyPilotStream::start() {
  if (retired()) return;
  if (framing_ == Framing::unknown) link_.send({});
  if (framing_ == Framing::raw) link_.ping();
  if (framing_ != Framing::typed) timer_.start(framing_ == Framing::unknown ? kWaitForFirstByte : kKeepAlive);
}

void SkyPilotStream::settle_on(Framing framing) {
  framing_ = framing;
  timer_.start(kKeepAlive);
  write_data(std::exchange(early_, {}));
  peer().on_resume();
}

void SkyPilotStream::write_data(std::string_view data) {
  if (framing_ == Framing::unknown) return void(early_ += data);
  for (size_t at = 0; at < data.size() && !retired(); at += kLargestSkyMessage) {
    link_.send({&kSkyData, framing_ == Framing::typed ? 1U : 0U}, data.substr(at, kLargestSkyMessage));
  }
  bytes_out_ += data.size();
}

void SkyPilotStream::on_resume() { link_.resume_reading(); }

void SkyPilotStream::on_piece(std::string_view bytes, bool first, bool last) {
  if (framing_ == Framing::unknown) settle_on(bytes.starts_with('S') ? Framing::raw : Framing::typed);
  if (framing_ == Framing::typed && first) {
    if (bytes.empty()) return end("the client sent an empty message");
    type_ = bytes[0];
    control_.clear();
    if (type_ == kSkyData) bytes.remove_prefix(1);
  }
  if (type_ == kSkyData) {
    bytes_in_ += bytes.size();
    return peer().write_data(bytes);
  }
  control_ += bytes.substr(0, kSkyLatencySize + 1);
  const size_t expected = type_ == kSkyPing ? kSkyPingSize : type_ == kSkyLatency ? kSkyLatencySize : 0;
  if (control_.size() > expected || (last && control_.size() != expected)) {
    return end("the client sent a message of an unknown type or a wrong length");
  }
  if (last && type_ == kSkyPing && !link_.full()) link_.send(control_);
}

// A close frame is how this client says that its input has ended. As a rule ssh kills it first, which is no failure.
void SkyPilotStream::on_websocket_lost(const std::string& failure) {
  if (failure.empty()) peer().write_end(nullptr);
  end(failure == WebSocketEnd::kHungUp ? "" : failure);
}

void SkyPilotStream::end(const std::string& failure) {
  if (retired()) return;
  if (framing_ == Framing::unknown) settle_on(Framing::typed);
  if (retired()) return;
  finish({failure.empty() ? stream::Reason::complete : stream::Reason::cancelled});
  link_.say_goodbye(failure.empty() ? 1000 : 1011, failure);
  pass_.close(bytes_in_, bytes_out_, failure);
}

bool SkyPilotStream::describe(net::OpenStream& stream) const {
  stream = pass_.describe(bytes_in_, bytes_out_);
  return true;
}

}  // namespace fairlead::tunnel
