#include "http/websocket_frames.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "net/random.h"

namespace fairlead::http {
namespace {

constexpr size_t kLargestControl = 125;
constexpr size_t kLargestHeader = 14;
constexpr size_t kUnmaskAtOnce = 64 * 1024;
constexpr uint8_t kFinal = 0x80;
constexpr uint8_t kMasked = 0x80;
constexpr uint8_t kTwoByteLength = 126;
constexpr uint8_t kEightByteLength = 127;

using Mask = std::array<uint8_t, 4>;

// Leaves `mask` turned for the bytes that follow.
char* apply_mask(std::string_view bytes, Mask& mask, char* into) {
  using Block = uint32_t __attribute__((vector_size(32)));
  uint32_t word = 0;
  std::memcpy(&word, mask.data(), sizeof word);
  size_t at = 0;
  for (Block block; at + sizeof block <= bytes.size(); at += sizeof block) {
    std::memcpy(&block, bytes.data() + at, sizeof block);
    block ^= word;
    std::memcpy(into + at, &block, sizeof block);
  }
  for (; at < bytes.size(); ++at) into[at] = static_cast<char>(bytes[at] ^ mask[at % 4]);
  std::ranges::rotate(mask, mask.begin() + at % 4);
  return into + at;
}

// Drawn in batches, since one draw costs more than the rest of a small frame.
Mask next_mask() {
  thread_local std::array<Mask, 64> batch;
  thread_local size_t left = 0;
  if (left == 0) {
    std::memcpy(batch.data(), net::random_bytes(sizeof batch).data(), sizeof batch);
    left = batch.size();
  }
  return batch[--left];
}

char* room_in(std::vector<char>& space, size_t size) {
  if (space.size() <= size) space.resize(size + 1);
  return space.data();
}

size_t length_bytes(uint8_t second) {
  const uint8_t length = second & 0x7f;
  return length == kEightByteLength ? 8 : length == kTwoByteLength ? 2 : 0;
}

bool is_control(Opcode opcode) { return opcode >= Opcode::close; }

}  // namespace

bool FrameReader::read_header(std::string_view& input) {
  while (header_size_ < 2 || header_size_ < 2 + length_bytes(header_[1]) + (header_[1] & kMasked ? 4 : 0)) {
    if (input.empty()) return false;
    header_[header_size_++] = static_cast<uint8_t>(input[0]);
    input.remove_prefix(1);
  }
  header_size_ = 0;
  return true;
}

const char* FrameReader::begin_frame() {
  const size_t extended = length_bytes(header_[1]);
  left_ = extended > 0 ? 0 : header_[1] & 0x7f;
  for (size_t i = 0; i < extended; ++i) left_ = left_ << 8 | header_[2 + i];
  std::memcpy(mask_.data(), &header_[2 + extended], mask_.size());

  if (header_[0] & 0x70) return "a frame uses an extension that was not agreed";
  if (masked_ != static_cast<bool>(header_[1] & kMasked)) return "only a client's frames are masked, and all of them";
  if (left_ >> 63) return "a frame's length is negative";
  if (opcode() > Opcode::pong || (opcode() > Opcode::binary && !is_control(opcode()))) return "an unknown opcode";
  if (is_control(opcode())) {
    control_.clear();
    if (!(header_[0] & kFinal) || left_ > kLargestControl) return "a control frame is split or too long";
    if (opcode() == Opcode::close && left_ == 1) return "a close frame has half a code";
  } else {
    if ((opcode() == Opcode::continuation) == (message_ == Opcode::continuation)) return "fragments are out of order";
    if (opcode() != Opcode::continuation) message_ = opcode();
  }
  in_payload_ = true;
  return nullptr;
}

FrameReader::Piece FrameReader::read(std::string_view& input) {
  if (!in_payload_) {
    if (!read_header(input)) return {};
    if (const char* fault = begin_frame()) return {.fault = fault};
  }
  std::string_view bytes = input.substr(0, masked_ ? std::min<uint64_t>(left_, kUnmaskAtOnce) : left_);
  input.remove_prefix(bytes.size());
  left_ -= bytes.size();
  in_payload_ = left_ > 0;
  if (masked_) {
    thread_local std::vector<char> unmasked;
    char* start = room_in(unmasked, bytes.size());
    bytes = {start, apply_mask(bytes, mask_, start)};
  }
  if (is_control(opcode())) {
    control_ += bytes;
    return in_payload_ ? Piece{} : Piece{opcode(), control_, true};
  }
  const Piece piece{message_, bytes, !in_payload_ && (header_[0] & kFinal)};
  if (piece.last) message_ = Opcode::continuation;
  return piece;
}

Frame::Frame(WebSocketRole role, Opcode opcode, std::string_view prefix, std::string_view rest) {
  thread_local std::vector<char> space;
  const bool masked = role == WebSocketRole::client;
  char* const begin = room_in(space, kLargestHeader + prefix.size() + (masked ? rest.size() : 0));
  char* at = begin;
  const uint64_t length = prefix.size() + rest.size();
  const uint64_t second = length < kTwoByteLength ? length : length <= 0xffff ? kTwoByteLength : kEightByteLength;
  *at++ = static_cast<char>(kFinal | static_cast<uint8_t>(opcode));
  *at++ = static_cast<char>(second | (masked ? kMasked : 0));
  for (size_t i = length_bytes(static_cast<uint8_t>(second)); i-- > 0;) *at++ = static_cast<char>(length >> 8 * i);
  if (masked) {
    Mask mask = next_mask();
    at = std::ranges::copy(mask, at).out;
    at = apply_mask(rest, mask, apply_mask(prefix, mask, at));
  } else {
    at = std::ranges::copy(prefix, at).out;
    end = rest;
  }
  start = {begin, at};
}

std::string close_payload(uint16_t code, std::string_view reason) {
  return std::string{static_cast<char>(code >> 8), static_cast<char>(code)}.append(
      reason.substr(0, kLargestControl - 2));
}

}  // namespace fairlead::http
