// One end of a resumable tunnel, either one, between a scripted far end and scripted local bytes.
#include <deque>

#include "support/script.h"
#include "tunnel/session.h"

namespace fairlead::fuzz {
namespace {

using http::WebSocketRole;
using TunnelMessage = tunnel::Message;

struct Recording {
  std::string bytes;
  bool ended = false;
  bool full = false;
  struct Recorder* end = nullptr;  // until it is closed
};

struct Recorder final : stream::Endpoint {
  explicit Recorder(Recording& its_recording) : recording(its_recording) { recording.end = this; }
  void write_data(std::string_view data) override {
    require(!recording.ended, "no byte follows the end");
    recording.bytes += data;
  }
  void write_end(http::Head*) override { recording.ended = true; }
  bool congested() const override { return recording.full; }
  void on_resume() override {}
  void on_closed(const stream::Ending&) override { leave(); }
  void leave() {
    recording.end = nullptr;
    finish({stream::Reason::connection_lost});
  }
  using Endpoint::peer;

  Recording& recording;
};

struct ScriptedSession final : tunnel::Session {
  ScriptedSession(WebSocketRole role, std::optional<std::string>& its_verdict) : Session(role), verdict(its_verdict) {}
  void on_detached(const std::string&) override {}
  void on_finished(const std::string& failure) override {
    require(!verdict, "a session finishes once");
    verdict = failure;
  }
  std::string explain(const stream::Ending&) const override { return "lost"; }

  std::optional<std::string>& verdict;
};

std::string websocket_frame(uint8_t first, std::string_view payload, bool masked) {
  const std::string_view mask = masked ? "\x01\x20\x43\x84" : "";
  const size_t extended = payload.size() < 126 ? 0 : payload.size() < 65536 ? 2 : 8;
  const size_t length = extended == 0 ? payload.size() : extended == 2 ? 126 : 127;
  std::string bytes = big_endian(first, 1) + big_endian(length | (masked ? 128 : 0), 1);
  bytes.append(big_endian(payload.size(), extended)).append(mask);
  for (size_t at = 0; at < payload.size(); ++at) bytes += static_cast<char>(payload[at] ^ (masked ? mask[at % 4] : 0));
  return bytes;
}

struct WebSocketReading {
  std::vector<std::string> messages;  // binary ones; the last may be unfinished
  bool clean = true;                  // it has nothing that RFC 6455 forbids, and no frame is cut short
};

// Up to a close frame or the first thing that is forbidden.
WebSocketReading read_websocket(std::string_view bytes, bool masked) {
  WebSocketReading reading;
  for (bool continuing = false; !bytes.empty() && reading.clean;) {
    const uint8_t first = take_byte(bytes);
    const uint8_t second = take_byte(bytes);
    const unsigned opcode = first & 0x7fU;  // with the reserved bits
    const bool final = first >= 128;
    const size_t extended = second % 128 == 127 ? 8 : second % 128 == 126 ? 2 : 0;
    const size_t header = extended + (masked ? 4 : 0);
    const uint64_t length = extended > 0 ? from_big_endian(bytes.substr(0, extended)) : second % 128;
    const bool allowed = opcode >= 8 ? opcode <= 10 && final && length <= 125 : opcode == (continuing ? 0 : 2);
    reading.clean = allowed && (second >= 128) == masked && bytes.size() >= header && length <= INT64_MAX;
    if (!reading.clean || opcode == 8) break;
    std::string payload(bytes.substr(header, length));
    for (size_t at = 0; masked && at < payload.size(); ++at)
      payload[at] = static_cast<char>(payload[at] ^ bytes[extended + at % 4]);
    bytes.remove_prefix(header + payload.size());
    reading.clean = payload.size() == length;
    if (opcode > 8) continue;
    if (!continuing) reading.messages.emplace_back();
    reading.messages.back() += payload;
    continuing = !final;
  }
  return reading;
}

bool is_a(TunnelMessage type, std::string_view message) { return message.starts_with(static_cast<char>(type)); }

class TunnelPlay {
 public:
  TunnelPlay(WebSocketRole role, Delivery delivery)
      : server_(role == WebSocketRole::server),
        delivery_(delivery),
        session_(net::spawn<ScriptedSession>(role, verdict_)) {
    stream::Stream::link(net::spawn<Recorder>(local_), session_);
    connect();
  }

  void perform(std::string_view step) {
    if (verdict_) return;
    Recording& far = links_.back().out;
    const uint8_t action = take_byte(step);
    if (action == 's') receive(step);
    if (action == 'f') receive(websocket_frame(step.empty() ? 0 : step[0], step.substr(step.empty() ? 0 : 1), server_));
    if (action >= '0' && action <= '4') receive_message(static_cast<TunnelMessage>(action - '0'), step);
    if (action == 'b') write_locally(std::string(written_.size() < 65536 ? 70'000 : 0, 'b'));
    if (action == 'w') write_locally(step);
    if (action == 'e' && local_.end && !std::exchange(wrote_end_, true)) local_.end->peer().write_end(nullptr);
    if (action == 'r') connect();
    if (action == 'x' && far.end) far.end->leave();
    if (action == 'X' && local_.end) {
      lost_target_ = server_;
      local_.end->leave();
    }
    if (action == 'z') toggle_congestion(far);
    if (action == 'Z') toggle_congestion(local_);
    if (action == 't') sandbox_.pass_time(std::chrono::seconds(1 << (take_byte(step) & 7)));
  }

  // Requires the properties, and returns what must not depend on how the input was split.
  std::string finish() {
    std::string offered;
    bool end_offered = false;
    for (const Link& link : links_) {
      const std::vector<std::string> messages = read_websocket(link.in, server_).messages;
      // The far end goes on from the offset in our hello.
      offered.resize(std::min(offered.size(), check_output(link, messages)));
      for (const std::string& message : messages) {
        if (is_a(TunnelMessage::data, message)) offered += message.substr(1);
        end_offered |= is_a(TunnelMessage::end, message);
      }
    }
    require_prefix(local_.bytes, offered, "the local end gets the far end's bytes, once and in order");
    require(acknowledged_ <= std::max(local_.bytes.size() + (local_.ended ? 1 : 0), lost_target_ ? offered.size() : 0),
            "only what was passed on is acknowledged, and data that came for a lost target");
    require(!local_.ended || end_offered, "only an end message ends the stream");
    sandbox_.loop.destroy_residents();
    return local_.bytes + (local_.ended ? "<end>" : "") + (!verdict_ ? "" : verdict_->empty() ? "<done>" : "<failed>");
  }

 private:
  struct Link {
    std::string in;
    Recording out;
  };

  void connect() {
    stream::Stream::link(net::spawn<Recorder>(links_.emplace_back().out), session_.attach());
    session_.greet("ticket");
  }

  void receive(std::string_view bytes) {
    Link& link = links_.back();
    link.in += bytes;
    for (const std::string_view piece : pieces_of(bytes, delivery_)) {
      if (link.out.end) link.out.end->peer().write_data(piece);
    }
  }

  // An offset is written as one digit.
  void receive_message(TunnelMessage type, std::string_view text) {
    std::string payload(1, static_cast<char>(type));
    if (type == TunnelMessage::ack || type == TunnelMessage::hello) payload += big_endian(take_byte(text) & 0x0fU, 8);
    receive(websocket_frame(0x82, payload.append(text), server_));
  }

  void write_locally(std::string_view bytes) {
    if (!local_.end || wrote_end_) return;
    written_ += bytes;
    local_.end->peer().write_data(bytes);
  }

  static void toggle_congestion(Recording& recording) {
    recording.full = !recording.full;
    if (!recording.full && recording.end) recording.end->peer().on_resume();
  }

  // Returns the offset in our hello.
  size_t check_output(const Link& link, const std::vector<std::string>& heard) {
    const WebSocketReading sent = read_websocket(link.out.bytes, !server_);
    require(sent.clean && !sent.messages.empty() && is_a(TunnelMessage::hello, sent.messages[0]),
            "what we send is WebSocket, and starts with a hello", link.out.bytes);
    const bool resumes = !heard.empty() && is_a(TunnelMessage::hello, heard[0]) && (!server_ || &link != &links_[0]);
    uint64_t offset = resumes ? from_big_endian(std::string_view(heard[0]).substr(1, 8)) : 0;
    for (const std::string_view message : sent.messages) {
      if (is_a(TunnelMessage::data, message)) {
        require(offset <= written_.size(), "no data is made up");
        require_prefix(message.substr(1), std::string_view(written_).substr(offset),
                       "data resumes where it was asked to");
        offset += message.size() - 1;
      } else if (is_a(TunnelMessage::end, message)) {
        require(wrote_end_ && offset++ == written_.size(), "the end follows the last byte");
      } else if (is_a(TunnelMessage::ack, message)) {
        acknowledged_ = std::max(acknowledged_, from_big_endian(message.substr(1)));
      }
    }
    return from_big_endian(std::string_view(sent.messages[0]).substr(1, 8));
  }

  Sandbox sandbox_;
  bool server_;
  Delivery delivery_;
  std::optional<std::string> verdict_;
  ScriptedSession& session_;  // gone once there is a verdict
  Recording local_;
  std::string written_;
  bool wrote_end_ = false;
  bool lost_target_ = false;
  uint64_t acknowledged_ = 0;
  std::deque<Link> links_;
};

void fuzz_tunnel(std::string_view input) {
  const WebSocketRole role = take_byte(input) == 'c' ? WebSocketRole::client : WebSocketRole::server;
  const auto outcome = [&](Delivery delivery) {
    TunnelPlay play(role, delivery);
    for (const std::string_view step : split(input, kStepMark)) play.perform(step);
    return play.finish();
  };
  require_equal(outcome(Delivery::in_pieces), outcome(Delivery::whole), "a split changes nothing");
}

const Target kTunnel("tunnel", fuzz_tunnel);

}  // namespace
}  // namespace fairlead::fuzz
