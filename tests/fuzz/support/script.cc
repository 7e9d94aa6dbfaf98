#include "support/script.h"

#include <nghttp2/nghttp2.h>
#include <sys/socket.h>

#include "net/ascii.h"

namespace fairlead::fuzz {
namespace {

using Action = Step::Action;

constexpr size_t kMostSteps = 64;
constexpr size_t kMostFiller = 160 * 1024;

// Its flags and its stream are the next two bytes of `text`.
std::string frame(uint8_t type, std::string_view text, std::string (*encode)(std::string_view)) {
  const uint8_t stream = take_byte(text);
  const uint8_t flags = take_byte(text);
  const std::string payload = encode(text);
  return big_endian(payload.size(), 3) + big_endian(type, 1) + big_endian(flags & 0x0f, 1) +
         big_endian(stream & 0x0f, 4) + payload;
}

std::string verbatim(std::string_view text) { return std::string(text); }

std::string hpack_string(std::string_view text) {
  if (text.size() < 127) return big_endian(text.size(), 1).append(text);
  std::string bytes = "\x7f";
  size_t rest = text.size() - 127;
  for (; rest >= 128; rest >>= 7) bytes += static_cast<char>(rest | 128);
  return bytes.append(big_endian(rest, 1)).append(text);
}

std::string hpack_literals(std::string_view lines) {
  std::string block;
  while (!lines.empty()) {
    std::string_view line = net::take_until(lines, '\n');
    block.append(1, '\0').append(hpack_string(net::take_until(line, ' ')));
    block.append(hpack_string(line));
  }
  return block;
}

// Not all alike, so that bytes out of order show.
std::string filler(size_t size) {
  static const std::string text = [] {
    std::string numbers;
    while (numbers.size() < kMostFiller) numbers += std::to_string(numbers.size()) + ' ';
    return numbers;
  }();
  return text.substr(0, size);
}

Step read_step(std::string_view text, size_t& filler_left) {
  const uint8_t who = take_byte(text);
  const auto send = [who](std::string bytes) { return Step{who, Action::send, std::move(bytes)}; };
  const auto fill = [&](size_t size) {
    size = std::min(size, filler_left);
    filler_left -= size;
    return filler(size);
  };
  switch (take_byte(text)) {
    case 's':
      return send(std::string(text));
    case 'b':
      return send(fill((take_byte(text) & 0x0f) * 8192));
    case 'p':
      return send((who == 'c' ? NGHTTP2_CLIENT_MAGIC : "") +
                  frame(NGHTTP2_SETTINGS, "00" + std::string(text), verbatim));
    case 'h':
      return send(frame(NGHTTP2_HEADERS, text, hpack_literals));
    case 'f': {
      const uint8_t type = take_byte(text) & 0x0f;
      return send(frame(type, text, verbatim));
    }
    case 'B':
      return send(frame(NGHTTP2_DATA, std::string(text.substr(0, 2)) + fill(16384), verbatim));
    case 'e':
      return {who, Action::end};
    case 'x':
      return {who, Action::close};
    case 'z':
      return {who, Action::stall};
    case 'd':
      return {who, Action::drain};
    case 't':
      return {who, Action::wait, {}, 1 << (take_byte(text) & 0x0f)};
    default:
      return {who, Action::wait};
  }
}

}  // namespace

std::vector<Step> read_script(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, kStepMark);
  std::vector<Step> steps = {{'c', Action::send, std::string(parts[0])}};
  size_t filler_left = kMostFiller;
  for (size_t i = 1; i < std::min(parts.size(), kMostSteps); ++i) {
    Step step = read_step(parts[i], filler_left);
    if (step.action == Action::send && steps.back().action == Action::send && steps.back().who == step.who) {
      steps.back().bytes += step.bytes;
    } else {
      steps.push_back(std::move(step));
    }
  }
  return steps;
}

bool perform(const Step& step, Delivery delivery, Sandbox& sandbox) {
  if (!step.by_client() && sandbox.backends.empty()) return false;
  Peer& peer = step.by_client() ? sandbox.client : sandbox.backends[(step.who & 0x0fU) % sandbox.backends.size()];
  const size_t heard_before = peer.received.size();
  bool interrupted = false;
  switch (step.action) {
    case Action::send:
      for (const std::string_view piece : pieces_of(step.bytes, delivery)) {
        interrupted = peer.received.size() > heard_before || peer.saw_end;
        peer.send(piece);
        sandbox.settle();
      }
      return interrupted;
    case Action::end:
      if (peer.socket) shutdown(peer.socket.get(), SHUT_WR);
      break;
    case Action::close:
      peer.close();
      break;
    case Action::stall:
      peer.stalled = !peer.stalled;
      break;
    case Action::drain:
      sandbox.loop.draining() ? sandbox.loop.end_drain() : sandbox.loop.drain();
      break;
    case Action::wait:
      break;
  }
  sandbox.pass_time(std::chrono::seconds(step.seconds));
  return false;
}

}  // namespace fairlead::fuzz
