#include "net/proxy_protocol.h"

#include <boost/endian/conversion.hpp>
#include <format>

#include "net/ascii.h"
#include "net/number.h"
#include "net/openssl.h"

namespace fairlead::net {
namespace {

using Status = ProxyHeader::Status;
using namespace std::string_view_literals;

constexpr std::string_view kTextSignature = "PROXY ";
constexpr std::string_view kBinarySignature = "\r\n\r\n\0\r\nQUIT\n"sv;
constexpr size_t kLongestLine = 107;
constexpr size_t kBinaryFixedPart = 16;

uint16_t read_u16(std::string_view bytes, size_t at) { return boost::endian::load_big_u16(bytes_of(bytes) + at); }

ProxyHeader parse_text(std::string_view input) {
  const size_t end = input.substr(0, kLongestLine).find("\r\n");
  if (end == std::string_view::npos) return {input.size() < kLongestLine ? Status::incomplete : Status::invalid};
  std::string_view rest = input.substr(kTextSignature.size(), end - kTextSignature.size());
  const std::string_view family = take_until(rest, ' ');
  if (family == "UNKNOWN") return {Status::complete, end + 2};
  const std::string_view source_text = take_until(rest, ' ');
  auto source = Address::parse_ip(source_text);
  const auto destination = Address::parse_ip(take_until(rest, ' '));
  const auto source_port = parse_number<uint16_t>(take_until(rest, ' '));
  const auto destination_port = parse_number<uint16_t>(rest);
  if (family != (source_text.contains(':') ? "TCP6" : "TCP4") || !source || !destination || !source_port ||
      !destination_port) {
    return {Status::invalid};
  }
  source->port = *source_port;
  return {Status::complete, end + 2, source, *destination_port};
}

ProxyHeader parse_binary(std::string_view input) {
  constexpr char kLocal = 0x20;
  constexpr char kProxy = 0x21;
  constexpr char kTcp4 = 0x11;
  constexpr char kTcp6 = 0x21;
  if (input.size() < kBinaryFixedPart) return {};
  const char command = input[12];
  const char family = input[13];
  if (command != kLocal && command != kProxy) return {Status::invalid};
  const size_t size = kBinaryFixedPart + read_u16(input, 14);
  if (input.size() < size) return {};
  if (command == kLocal || (family != kTcp4 && family != kTcp6)) return {Status::complete, size};

  const std::string_view body = input.substr(kBinaryFixedPart, size - kBinaryFixedPart);
  const size_t ports = family == kTcp4 ? 8 : 32;
  if (body.size() < ports + 4) return {Status::invalid};
  const auto make = family == kTcp4 ? Address::from_v4 : Address::from_v6;
  return {Status::complete, size, make(body.data(), read_u16(body, ports)), read_u16(body, ports + 2)};
}

}  // namespace

std::string ProxyHeader::text(const Address& source, const Address& destination) {
  const bool v4 = source.is_v4() && destination.is_v4();
  const auto ip = [v4](const Address& address) {
    return (!v4 && address.is_v4() ? "::ffff:" : "") + address.ip_text();
  };
  return std::format("PROXY TCP{} {} {} {} {}\r\n", v4 ? 4 : 6, ip(source), ip(destination), source.port,
                     destination.port);
}

ProxyHeader ProxyHeader::parse(std::string_view input) {
  if (input.starts_with(kTextSignature)) return parse_text(input);
  if (input.starts_with(kBinarySignature)) return parse_binary(input);
  return {kTextSignature.starts_with(input) || kBinarySignature.starts_with(input) ? Status::incomplete
                                                                                   : Status::invalid};
}

}  // namespace fairlead::net
