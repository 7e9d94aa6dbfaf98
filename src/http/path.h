#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fairlead::http {

// Whether every server reads `path` as it stands. Nearly all paths are like that.
bool is_plain_path(std::string_view path);

// Removes `.` and `..` segments, escaped ones too (RFC 3986, section 5.2.4), and leaves every other byte alone.
std::string resolve_dot_segments(std::string_view path);

// One way in which a backend might understand a path.
struct Reading {
  std::string path;  // decoded once, with no empty or dot segments
  // The fewest segments that a `..` left, counting below zero. Unset if there is no `..`.
  int shallowest = kNeverClimbs;
  static constexpr int kNeverClimbs = 1 << 30;
};

// The readings of a path. Servers differ on whether `%2F` and `\` separate segments, whether
// `;` starts parameters, and whether `..` counts empty segments. The first reading says no to all of these.
std::vector<Reading> readings_of(std::string_view path);

// The part of `path` that became characters `begin` to `end` of its first reading.
std::string_view raw_part(std::string_view path, size_t begin, size_t end);

}  // namespace fairlead::http
