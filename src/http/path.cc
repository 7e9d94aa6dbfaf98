#include "http/path.h"

#include <algorithm>
#include <cstdint>

#include "http/escapes.h"
#include "net/ascii.h"

namespace fairlead::http {
namespace {

enum Habit : unsigned {
  kEscapedSlashSeparates = 1,
  kBackslashSeparates = 2,
  kDropsParameters = 4,
  kDropsParametersBeforeDecoding = 8,
  kCountsEmptySegments = 16,
  kEscapedBackslashSeparates = 32,  // not so in a WHATWG URL, where only a bare one does
  kAllHabits = 63,
};

// Segments, including empty ones, of a path that starts with `/`.
template <typename Visit>
void for_each_segment(std::string_view path, Visit visit) {
  while (!path.empty()) {
    const std::string_view segment = path.substr(1, path.find('/', 1) - 1);
    path.remove_prefix(segment.size() + 1);
    visit(segment, path.empty());
  }
}

std::string decode_with(std::string_view path, unsigned habits) {
  std::string decoded;
  for_each_segment(path, [&](std::string_view segment, bool) {
    if (habits & kDropsParametersBeforeDecoding) segment = segment.substr(0, segment.find(';'));
    decoded += '/';
    for (size_t at = 0; at < segment.size();) {
      const std::optional<char> escaped = escape_at(segment, at);
      const char c = escaped.value_or(segment[at]);
      at += escaped ? 3U : 1U;
      if (c == '/' && !(habits & kEscapedSlashSeparates)) {
        decoded += "%2F";
      } else {
        decoded += c == '\\' && (habits & (escaped ? kEscapedBackslashSeparates : kBackslashSeparates)) ? '/' : c;
      }
    }
  });
  return decoded;
}

Reading read_with(std::string_view path, unsigned habits) {
  const std::string decoded = decode_with(path, habits);
  Reading reading;
  std::vector<std::string_view> kept;
  int depth = 0;
  bool directory = false;
  for_each_segment(decoded, [&](std::string_view segment, bool) {
    if (habits & kDropsParameters) segment = segment.substr(0, segment.find(';'));
    directory = segment.empty() || segment == "." || segment == "..";
    if (segment == "..") {
      if (kept.empty() || !kept.back().empty()) --depth;
      if (!kept.empty()) kept.pop_back();
      reading.shallowest = std::min(reading.shallowest, depth);
    } else if (!directory || (segment.empty() && (habits & kCountsEmptySegments))) {
      kept.push_back(segment);
      if (!segment.empty()) ++depth;
    }
  });
  for (const std::string_view segment : kept) {
    if (!segment.empty()) reading.path.append("/").append(segment);
  }
  if (directory || reading.path.empty()) reading.path += '/';
  return reading;
}

}  // namespace

bool is_plain_path(std::string_view path) {
  // Without branches, so that the compiler takes many bytes at a time.
  uint8_t odd_start = 0;
  for (size_t i = 1; i < path.size(); ++i) {
    const uint8_t after_slash = path[i - 1] == '/' ? 0xff : 0;
    const uint8_t dot_or_slash = (path[i] | 1) == '/' ? 0xff : 0;
    odd_start |= after_slash & dot_or_slash;
  }
  return odd_start == 0 &&
         !net::any_byte(path, [](uint8_t c) { return int{c == '%'} + int{c == '\\'} + int{c == ';'}; });
}

std::string resolve_dot_segments(std::string_view path) {
  constexpr size_t kLongestSpelling = std::string_view("%2e%2e").size();
  std::string resolved;
  for_each_segment(path, [&](std::string_view segment, bool last) {
    const std::string meaning = segment.size() <= kLongestSpelling ? percent_decode(segment) : std::string();
    if (meaning != "." && meaning != "..") {
      resolved.append("/").append(segment);
      return;
    }
    if (meaning == ".." && !resolved.empty()) resolved.resize(resolved.rfind('/'));
    if (last) resolved += '/';
  });
  return resolved;
}

std::vector<Reading> readings_of(std::string_view path) {
  const std::string decoded = percent_decode(path);
  unsigned relevant = 0;
  if (std::ranges::count(decoded, '/') != std::ranges::count(path, '/')) relevant |= kEscapedSlashSeparates;
  if (path.contains('\\')) relevant |= kBackslashSeparates;
  if (std::ranges::count(decoded, '\\') != std::ranges::count(path, '\\')) relevant |= kEscapedBackslashSeparates;
  if (decoded.contains(';')) relevant |= kDropsParameters | kDropsParametersBeforeDecoding;
  if (relevant != 0 && decoded.contains("..")) relevant |= kCountsEmptySegments;

  std::vector<Reading> readings;
  for (unsigned habits = 0; habits <= kAllHabits; ++habits) {
    if ((habits & ~relevant) == 0) readings.push_back(read_with(path, habits));
  }
  return readings;
}

std::string_view raw_part(std::string_view path, size_t begin, size_t end) {
  const auto raw_offset = [path](size_t wanted) {
    size_t at = 0;
    for (size_t count = 0; count < wanted && at < path.size(); ++count) {
      if (path[at] == '/') {
        at = std::min(path.find_first_not_of('/', at), path.size());
      } else {
        const std::optional<char> escaped = escape_at(path, at);
        at += escaped && escaped != '/' ? 3U : 1U;  // %2F is kept as it is
      }
    }
    return at;
  };
  const size_t from = raw_offset(begin);
  return path.substr(from, end == std::string_view::npos ? end : raw_offset(end) - from);
}

}  // namespace fairlead::http
