#pragma once

#include <optional>
#include <string_view>

#include "net/address.h"

namespace fairlead::net {

// The header that a TCP load balancer puts before a connection's own bytes, in version 1 or 2 of the PROXY protocol.
struct ProxyHeader {
  enum class Status { incomplete, invalid, complete };

  static ProxyHeader parse(std::string_view input);
  static std::string text(const Address& source, const Address& destination);

  Status status = Status::incomplete;
  size_t size = 0;
  std::optional<Address> source{};  // absent for the balancer's own health checks
  uint16_t destination_port = 0;
};

}  // namespace fairlead::net
