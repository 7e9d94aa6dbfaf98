#include "support/target.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "client/backend.h"
#include "http/escapes.h"

namespace fairlead::fuzz {

std::map<std::string_view, Target::Run>& Target::all() {
  static std::map<std::string_view, Run> targets;
  return targets;
}

void fail(std::string_view property, std::initializer_list<std::string_view> evidence, std::source_location where) {
  std::fprintf(stderr, "%s:%u: it does not hold that %s\n", where.file_name(), where.line(),
               std::string(property).c_str());
  for (const std::string_view text : evidence) std::fprintf(stderr, "  %s\n", http::percent_encode(text).c_str());
  std::abort();
}

void require_equal(std::string_view got, std::string_view expected, std::string_view property,
                   std::source_location where) {
  if (got != expected) fail(property, {got, expected}, where);
}

void require_prefix(std::string_view got, std::string_view of, std::string_view property, std::source_location where) {
  if (!of.starts_with(got)) fail(property, {got, of}, where);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> parts;
  for (size_t at = 0; (at = text.find(separator)) != std::string_view::npos;) {
    parts.push_back(text.substr(0, at));
    text.remove_prefix(at + separator.size());
  }
  parts.push_back(text);
  return parts;
}

uint8_t take_byte(std::string_view& bytes) {
  if (bytes.empty()) return 0;
  const auto byte = static_cast<uint8_t>(bytes[0]);
  bytes.remove_prefix(1);
  return byte;
}

std::string big_endian(uint64_t number, size_t size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(number >> 8 * size);
  return bytes;
}

uint64_t from_big_endian(std::string_view bytes) {
  uint64_t number = 0;
  while (!bytes.empty()) number = number << 8 | take_byte(bytes);
  return number;
}

std::vector<std::string_view> pieces_of(std::string_view bytes, Delivery delivery) {
  if (delivery == Delivery::whole) return {bytes};
  uint64_t chance = client::stable_hash(bytes.substr(0, 256));
  const bool bytewise = bytes.size() <= 256 && chance % 16 == 0;
  const size_t longest = bytewise ? 1 : bytes.size() / 3 + 1;
  std::vector<std::string_view> pieces;
  while (!bytes.empty()) {
    chance = client::stable_hash({}, chance);
    pieces.push_back(bytes.substr(0, 1 + chance % longest));
    bytes.remove_prefix(pieces.back().size());
  }
  return pieces;
}

}  // namespace fairlead::fuzz
