// A PROXY header is complete only with its last byte, whatever follows it.
#include <cstdlib>

#include "net/proxy_protocol.h"

using fairlead::net::ProxyHeader;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(bytes), size);
  const ProxyHeader header = ProxyHeader::parse(input);
  if (header.status != ProxyHeader::Status::complete) return 0;
  if (header.size > size || ProxyHeader::parse(input.substr(0, header.size)).source != header.source ||
      ProxyHeader::parse(input.substr(0, header.size - 1)).status != ProxyHeader::Status::incomplete) {
    std::abort();
  }
  return 0;
}
