#pragma once

#include <string>
#include <string_view>

namespace fairlead::net {

// glibc leaves longer copies to `rep movsb`, which is slow on AMD's Zen 3 unless the two ends are aligned alike. Behind
// a frame's or a record's header they never are.
inline constexpr size_t kLongestPlainCopy = 2048;

void copy_in_pieces(std::string_view bytes, char* into);

// `bytes` does not overlap `into`.
inline void copy_bytes(std::string_view bytes, char* into) {
  if (bytes.size() > kLongestPlainCopy) return copy_in_pieces(bytes, into);
  std::char_traits<char>::move(into, bytes.data(), bytes.size());  // GCC may turn a bounded memcpy into `rep movs`
}

}  // namespace fairlead::net
