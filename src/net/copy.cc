#include "net/copy.h"

namespace fairlead::net {

void copy_in_pieces(std::string_view bytes, char* into) {
  for (size_t at = 0; at < bytes.size(); at += kLongestPlainCopy)
    copy_bytes(bytes.substr(at, kLongestPlainCopy), into + at);
}

}  // namespace fairlead::net
