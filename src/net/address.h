#pragma once

#include <sys/socket.h>

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fairlead::net {

// An IP address and a port in 18 bytes. IPv4 is held in its IPv6-mapped form, so both spellings compare equal.
struct Address {
  std::array<uint8_t, 16> ip{};
  uint16_t port = 0;

  static std::optional<Address> parse_ip(std::string_view text, uint16_t port = 0);
  static Address from_v4(const void* four_bytes, uint16_t port);
  static Address from_v6(const void* sixteen_bytes, uint16_t port);
  static Address from_sockaddr(const sockaddr_storage& address);

  bool is_v4() const;
  bool is_wildcard() const;
  bool is_loopback() const;
  // Loopback, link-local, unspecified, multicast or a cloud's metadata service: what a tenant must not reach through
  // us.
  bool is_host_local() const;
  // What one client may be taken to hold, with no port: an IPv4 address, or the /64 of an IPv6 one.
  Address holder() const;
  socklen_t to_sockaddr(sockaddr_storage& out) const;
  std::string ip_text() const;
  std::string text() const;

  auto operator<=>(const Address&) const = default;
};

class Cidr {
 public:
  // Takes `10.0.0.0/8`, `fd00::/8` or one address. Throws std::invalid_argument.
  static Cidr parse(std::string_view text);
  bool contains(const Address& address) const;

 private:
  Address base_;
  unsigned bits_ = 0;
};

bool any_contains(const std::vector<Cidr>& ranges, const Address& address);

// Letters, digits, `-` and `_`, in labels that are not empty.
bool is_host_name(std::string_view name);

struct HostPort {
  std::string_view host;  // without the brackets of an IPv6 literal
  std::optional<uint16_t> port;
};

std::optional<HostPort> split_host_port(std::string_view text);
// As it stands before a port: an IPv6 literal gets brackets, unless it has them.
std::string bracketed(std::string_view host);

}  // namespace fairlead::net
