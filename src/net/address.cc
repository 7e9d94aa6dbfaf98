#include "net/address.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <cstring>
#include <format>
#include <stdexcept>

#include "net/ascii.h"
#include "net/number.h"

namespace fairlead::net {
namespace {
constexpr std::array<uint8_t, 12> kMappedPrefix = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
}

Address Address::from_v4(const void* four_bytes, uint16_t port) {
  Address address{.port = port};
  std::ranges::copy(kMappedPrefix, address.ip.begin());
  std::memcpy(&address.ip[12], four_bytes, 4);
  return address;
}

Address Address::from_v6(const void* sixteen_bytes, uint16_t port) {
  Address address{.port = port};
  std::memcpy(address.ip.data(), sixteen_bytes, 16);
  return address;
}

std::optional<Address> Address::parse_ip(std::string_view text, uint16_t port) {
  if (text.contains('\0')) return std::nullopt;
  const std::string terminated(text);
  std::array<uint8_t, 16> bytes{};
  if (inet_pton(AF_INET, terminated.c_str(), bytes.data()) == 1) return from_v4(bytes.data(), port);
  if (inet_pton(AF_INET6, terminated.c_str(), bytes.data()) == 1) return from_v6(bytes.data(), port);
  return std::nullopt;
}

Address Address::from_sockaddr(const sockaddr_storage& address) {
  if (address.ss_family == AF_INET) {
    const auto& v4 = reinterpret_cast<const sockaddr_in&>(address);
    return from_v4(&v4.sin_addr, ntohs(v4.sin_port));
  }
  if (address.ss_family != AF_INET6) return {};
  const auto& v6 = reinterpret_cast<const sockaddr_in6&>(address);
  return from_v6(&v6.sin6_addr, ntohs(v6.sin6_port));
}

bool Address::is_v4() const { return std::equal(kMappedPrefix.begin(), kMappedPrefix.end(), ip.begin()); }

Address Address::holder() const {
  Address held{ip};
  if (!is_v4()) std::fill(held.ip.begin() + 8, held.ip.end(), 0);
  return held;
}

bool Address::is_wildcard() const {
  return std::all_of(ip.begin() + (is_v4() ? 12 : 0), ip.end(), [](uint8_t byte) { return byte == 0; });
}

bool Address::is_loopback() const { return is_v4() ? ip[12] == 127 : ip == from_v6(&in6addr_loopback, 0).ip; }

socklen_t Address::to_sockaddr(sockaddr_storage& out) const {
  out = {};
  if (is_v4()) {
    auto& v4 = reinterpret_cast<sockaddr_in&>(out);
    v4.sin_family = AF_INET;
    v4.sin_port = htons(port);
    std::memcpy(&v4.sin_addr, &ip[12], 4);
    return sizeof v4;
  }
  auto& v6 = reinterpret_cast<sockaddr_in6&>(out);
  v6.sin6_family = AF_INET6;
  v6.sin6_port = htons(port);
  std::memcpy(&v6.sin6_addr, ip.data(), 16);
  return sizeof v6;
}

std::string Address::ip_text() const {
  if (is_v4()) return std::format("{}.{}.{}.{}", ip[12], ip[13], ip[14], ip[15]);
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET6, ip.data(), text.data(), text.size());
}

std::string Address::text() const {
  return is_v4() ? std::format("{}:{}", ip_text(), port) : std::format("[{}]:{}", ip_text(), port);
}

Cidr Cidr::parse(std::string_view text) {
  const size_t slash = text.find('/');
  const std::string_view ip = text.substr(0, slash);
  const unsigned width = ip.contains(':') ? 128 : 32;
  const auto base = Address::parse_ip(ip);
  const auto bits = slash == std::string_view::npos ? width : parse_number<unsigned>(text.substr(slash + 1));
  if (!base || !bits || *bits > width) {
    throw std::invalid_argument(std::format("'{}' is not an address range; write it as 10.0.0.0/8 or fd00::/8", text));
  }
  Cidr cidr;
  cidr.base_ = *base;
  cidr.bits_ = *bits + 128 - width;
  return cidr;
}

bool Cidr::contains(const Address& address) const {
  // By halves, the second first: lists can be long, and that is where IPv4 addresses differ.
  const auto agrees = [&](size_t at, unsigned bits) {
    using boost::endian::load_big_u64;
    return bits == 0 || (load_big_u64(&address.ip[at]) ^ load_big_u64(&base_.ip[at])) >> (64 - bits) == 0;
  };
  const unsigned in_first = std::min(bits_, 64U);
  return agrees(8, bits_ - in_first) && agrees(0, in_first) && address.is_v4() == base_.is_v4();
}

bool any_contains(const std::vector<Cidr>& ranges, const Address& address) {
  return std::ranges::any_of(ranges, [&](const Cidr& range) { return range.contains(address); });
}

bool Address::is_host_local() const {
  static const std::vector<Cidr> ranges = [] {
    std::vector<Cidr> parsed;
    // The last three are the metadata services of Alibaba, AWS and Google that are not link-local.
    for (const char* text : {"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3", "::/96", "fe80::/10",
                             "ff00::/8", "64:ff9b::a9fe:0/112", "100.100.100.200", "fd00:ec2::/64", "fd20:ce::254"}) {
      parsed.push_back(Cidr::parse(text));
    }
    return parsed;
  }();
  return any_contains(ranges, *this);
}

bool is_host_name(std::string_view name) {
  constexpr size_t kLongest = 253;
  const auto allowed = [](char c) { return is_alphanumeric(c) || c == '-' || c == '.' || c == '_'; };
  return !name.empty() && name.size() <= kLongest && name[0] != '.' && !name.contains("..") &&
         std::ranges::all_of(name, allowed);
}

std::optional<HostPort> split_host_port(std::string_view text) {
  HostPort result;
  std::string_view rest;
  if (text.starts_with('[')) {
    const size_t close = text.find(']');
    if (close == std::string_view::npos) return std::nullopt;
    result.host = text.substr(1, close - 1);
    if (!result.host.contains(':')) return std::nullopt;
    rest = text.substr(close + 1);
  } else {
    result.host = text.substr(0, text.find(':'));
    rest = text.substr(result.host.size());
  }
  if (rest.empty() || rest == ":") return result;
  result.port = parse_number<uint16_t>(rest.substr(1));
  if (rest[0] != ':' || !result.port) return std::nullopt;
  return result;
}

std::string bracketed(std::string_view host) {
  return host.contains(':') && !host.starts_with('[') ? std::format("[{}]", host) : std::string(host);
}

}  // namespace fairlead::net
