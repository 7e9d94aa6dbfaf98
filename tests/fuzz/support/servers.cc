#include "support/servers.h"

#include <algorithm>
#include <cctype>

#include "support/target.h"

namespace fairlead::fuzz {
namespace {

using Pass = std::string (*)(const std::string&);

std::string decode_but(const std::string& path, std::string_view kept) {
  const auto is_hex = [&](size_t at) { return at < path.size() && std::isxdigit(static_cast<uint8_t>(path[at])); };
  std::string decoded;
  for (size_t at = 0; at < path.size(); ++at) {
    const bool escape = path[at] == '%' && is_hex(at + 1) && is_hex(at + 2);
    const char meant = escape ? static_cast<char>(std::stoi(path.substr(at + 1, 2), nullptr, 16)) : path[at];
    const bool decodes = escape && !kept.contains(meant);
    decoded += decodes ? meant : path[at];
    if (decodes) at += 2;
  }
  return decoded;
}

std::string decode(const std::string& path) { return decode_but(path, {}); }
std::string decode_within_segments(const std::string& path) { return decode_but(path, "/"); }

std::string turn_backslashes(const std::string& path) {
  std::string turned = path;
  std::ranges::replace(turned, '\\', '/');
  return turned;
}

std::string merge_slashes(const std::string& path) {
  std::string merged;
  for (const char c : path) {
    if (c != '/' || !merged.ends_with('/')) merged += c;
  }
  return merged;
}

std::string drop_parameters(const std::string& path) {
  std::string rest;
  bool dropping = false;
  for (const char c : path) {
    dropping = c == ';' || (dropping && c != '/');
    if (!dropping) rest += c;
  }
  return rest;
}

std::string remove_dots(const std::string& path) {
  const std::vector<std::string_view> segments = split(std::string_view(path).substr(1), "/");
  std::string result;
  for (const std::string_view& segment : segments) {
    if (segment == "..") result.resize(result.empty() ? 0 : result.rfind('/'));
    if (segment != "." && segment != "..") {
      result.append("/").append(segment);
    } else if (&segment == &segments.back()) {
      result += '/';
    }
  }
  return result;
}

}  // namespace

std::vector<std::string> paths_served_for(std::string_view target) {
  static const std::vector<std::vector<Pass>> kinds = {
      {decode_within_segments},                                                 // a router that resolves nothing
      {decode_within_segments, remove_dots},                                    // RFC 3986
      {turn_backslashes, decode_within_segments, remove_dots},                  // a WHATWG URL
      {decode, remove_dots},                                                    // decodes first
      {decode, merge_slashes, remove_dots},                                     // and merges slashes
      {decode, turn_backslashes, merge_slashes, remove_dots},                   // on Windows
      {drop_parameters, decode, merge_slashes, remove_dots},                    // a servlet container
      {drop_parameters, decode, turn_backslashes, merge_slashes, remove_dots},  // one on Windows
      {decode, drop_parameters, merge_slashes, remove_dots},                    // a filter inside one
  };
  std::vector<std::string> paths;
  for (const std::vector<Pass>& passes : kinds) {
    std::string path(target.substr(0, target.find('?')));
    for (const Pass pass : passes) path = pass(path);
    paths.push_back(merge_slashes(path));
  }
  return paths;
}

bool is_under(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

}  // namespace fairlead::fuzz
