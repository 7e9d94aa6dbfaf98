#include "http/validator.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "net/address.h"
#include "net/ascii.h"
#include "net/number.h"

namespace fairlead::http {
namespace {

using net::any_byte;

constexpr size_t kMaxHopList = 1024;  // bytes of Connection or Upgrade; each option is compared with every field

using ByteSet = std::array<bool, 256>;

constexpr ByteSet alphanumerics_and(std::string_view others) {
  ByteSet set{};
  for (size_t byte = 0; byte < 128; ++byte) set[byte] = net::is_alphanumeric(static_cast<char>(byte));
  for (const char c : others) set[static_cast<uint8_t>(c)] = true;
  return set;
}

constexpr ByteSet kTokenBytes = alphanumerics_and("!#$%&'*+-.^_`|~");
constexpr ByteSet kLowerCaseTokenBytes = [] {
  ByteSet set = kTokenBytes;
  std::fill(&set['A'], &set['Z' + 1], false);
  return set;
}();
constexpr ByteSet kAuthorityBytes = alphanumerics_and("-._~%!$&'()*+;=:[]");

bool all_in(const ByteSet& set, std::string_view text) {
  bool all = true;
  for (const char c : text) all &= set[static_cast<uint8_t>(c)];
  return all;
}

// Requests inside such a tunnel would skip routing and access rules.
bool carries_http(std::string_view protocol) {
  const std::string_view name = protocol.substr(0, protocol.find('/'));
  return net::equals_nocase(name, "h2") || net::starts_with_nocase(name, "h2c") ||
         net::starts_with_nocase(name, "h2-") || net::equals_nocase(name, "http") || net::equals_nocase(name, "tls");
}

bool is_grpc(std::string_view content_type) {
  constexpr std::string_view kGrpc = "application/grpc";
  if (!net::starts_with_nocase(content_type, kGrpc)) return false;
  const std::string_view rest = content_type.substr(kGrpc.size());
  return rest.empty() || rest[0] == '+' || rest[0] == ';';  // not grpc-web, which is ordinary HTTP
}

}  // namespace

bool is_token(std::string_view text) { return !text.empty() && all_in(kTokenBytes, text); }

bool is_field_value(std::string_view text) {
  return !any_byte(text, [](uint8_t byte) { return (byte < ' ' && byte != '\t') || byte == 0x7f; });
}

bool is_authority(std::string_view text) { return all_in(kAuthorityBytes, text) && net::split_host_port(text); }

bool was_offered(std::string_view chosen, std::string_view offered) {
  if (chosen.empty()) return false;
  while (!chosen.empty()) {
    if (!has_token(offered, net::trim(net::take_until(chosen, ',')))) return false;
  }
  return true;
}

Fault Validator::add_field(std::string_view name, std::string_view value) {
  if (++count_ > kMaxFields) return kHeadTooLarge;
  const bool http2 = head_.version == Version::http2;
  if (name.empty() || !all_in(http2 ? kLowerCaseTokenBytes : kTokenBytes, name)) {
    return {"a field name is empty or has a forbidden character"};
  }
  if (!is_field_value(value)) return {"a field value has a control character"};
  if (http2) value = net::trim(value);

  const Known known = recognise(name);
  // Some backends merge trailers into the head, where these would have a meaning that we did not judge.
  if (part_ == Part::trailers && known != Known::other && known != Known::content_type) return {};
  switch (known) {
    case Known::content_length:
      if (head_.content_length) return {"there is more than one Content-Length"};
      head_.content_length = net::parse_number<uint64_t>(value);
      if (!head_.content_length || *head_.content_length > INT64_MAX) return {"Content-Length is not a valid number"};
      break;
    case Known::host:
      if (part_ == Part::request && std::exchange(has_host_, true)) return {"there is more than one Host"};
      host_ = value;
      break;
    case Known::hops:
      head_.hops = std::max(head_.hops, net::parse_number<uint8_t>(value).value_or(0));
      return {};
    case Known::content_type:
      if (std::exchange(has_type_, true) && head_.grpc != is_grpc(value))
        return {"one Content-Type is gRPC and another is not"};
      head_.grpc = is_grpc(value);
      break;
    case Known::trailer:
      head_.announces_trailers = true;
      break;
    case Known::connection:
    case Known::hop_only:
    case Known::te:
    case Known::transfer_encoding:
    case Known::upgrade:
      return add_hop_field(known, value);
    default:
      break;
  }
  if (head_.fields.empty()) head_.fields.reserve(part_ == Part::request ? 20 : 8);
  head_.fields.push_back({name, value, known});
  return {};
}

Fault Validator::add_hop_field(Known known, std::string_view value) {
  if (known == Known::te) {
    head_.accepts_trailers |= has_token(value, "trailers");
    return {};
  }
  if (head_.version == Version::http2) return {"an HTTP/2 message has a field that belongs to an HTTP/1.1 connection"};
  if (known == Known::transfer_encoding) {
    if (head_.version == Version::http1_0) return {"an HTTP/1.0 message has Transfer-Encoding"};
    if (head_.chunked) return {"there is more than one Transfer-Encoding"};
    head_.chunked = net::equals_nocase(value, "chunked");
    if (head_.chunked) return {};
    // With chunked last the length is known and only a coding is not (RFC 9112, sections 6.1 and 6.3).
    const size_t comma = value.rfind(',');
    const bool framed = comma != std::string_view::npos && has_token(value.substr(comma), "chunked") &&
                        !has_token(value.substr(0, comma), "chunked");
    return {"the only transfer coding supported is a single chunked", framed ? 501 : 400};
  }
  if (known == Known::hop_only) {
    while (part_ == Part::response && !value.empty()) {
      std::string_view parameter = net::trim(net::take_until(value, ','));
      if (!net::equals_nocase(net::take_until(parameter, '='), "timeout")) continue;
      const auto seconds = net::parse_number<uint8_t>(parameter);
      head_.keep_alive_seconds = seconds ? std::max<uint8_t>(*seconds, 1) : uint8_t{0};
    }
    return {};
  }
  std::string_view& list = known == Known::upgrade ? head_.upgrade : connection_;
  if (list.size() + value.size() > kMaxHopList) return {"Connection or Upgrade is longer than 1 KiB"};
  list = join(list, value);
  return {};
}

std::string_view Validator::join(std::string_view list, std::string_view more) {
  if (list.empty() || more.empty()) return list.empty() ? more : list;
  return head_.arena.keep(std::string(list).append(", ").append(more));
}

void Validator::apply_connection_options() {
  bool upgrading = head_.version == Version::http2 || head_.status == 101;
  head_.close = head_.version == Version::http1_0 && !has_token(connection_, "keep-alive");
  for (std::string_view rest = connection_; !rest.empty();) {
    const std::string_view option = net::trim(net::take_until(rest, ','));
    if (net::equals_nocase(option, "close")) {
      head_.close = true;
    } else if (net::equals_nocase(option, "upgrade")) {
      upgrading = head_.version != Version::http1_0;
    } else if (!net::equals_nocase(option, "keep-alive")) {
      // Naming the fields that frame or route the message does not remove them.
      std::erase_if(head_.fields, [option](const Field& field) {
        return field.known != Known::host && field.known != Known::content_length &&
               net::equals_nocase(field.name, option);
      });
    }
  }

  if (!upgrading) head_.upgrade = {};
  if (head_.upgrade.empty() || head_.status == 101) return;
  std::string safe;
  bool dropped = false;
  for (std::string_view rest = head_.upgrade; !rest.empty();) {
    const std::string_view protocol = net::trim(net::take_until(rest, ','));
    // A lenient backend could find `h2c` inside an offer that is not well-formed.
    const size_t slash = protocol.find('/');
    const bool well_formed = is_token(protocol.substr(0, slash)) &&
                             (slash == std::string_view::npos || is_token(protocol.substr(slash + 1)));
    if (!well_formed || carries_http(protocol)) {
      dropped = true;
    } else {
      safe.append(safe.empty() ? "" : ", ").append(protocol);
    }
  }
  if (dropped) head_.upgrade = head_.arena.keep(safe);
}

Fault Validator::finish() {
  if (part_ == Part::trailers) return {};
  if (head_.chunked && head_.content_length) return {"there is both Content-Length and Transfer-Encoding"};
  apply_connection_options();
  if (!head_.upgrade.empty()) head_.grpc = false;
  if (part_ == Part::request) return finish_request();
  if (head_.status < 100 || head_.status > 999) return {"the status is not a number from 100 to 999"};
  return {};
}

Fault Validator::finish_request() {
  if (!is_token(head_.method)) return {"the method is missing or has a forbidden character"};
  if (head_.method == "CONNECT") return {"CONNECT is for forward proxies, and this is not one", 405};
  if (any_byte(head_.target, [](uint8_t byte) { return byte <= ' ' || byte == 0x7f || byte == '#'; })) {
    return {"the request target has a space, a control character or a fragment"};
  }
  if (!head_.target.starts_with('/') && !(head_.target == "*" && head_.method == "OPTIONS")) {
    return {"the request target does not start with /"};
  }
  if (head_.version == Version::http1_1 && !has_host_) return {"there is no Host"};
  if (head_.authority.empty()) {
    head_.authority = host_;
  } else if (head_.version == Version::http2 && has_host_ && !net::equals_nocase(head_.authority, host_)) {
    return {"Host and :authority differ"};
  }
  if (head_.version == Version::http2 && head_.authority.empty()) return {"there is no :authority"};
  if (is_authority(head_.authority)) return {};
  // A gRPC channel to `ipv4:A,B` names all of its addresses.
  if (head_.grpc && !has_host_)
    head_.authority = head_.authority.substr(0, std::min(head_.authority.find(','), head_.authority.find("%2C")));
  const bool is_usable = !head_.authority.empty() && is_authority(head_.authority);
  return {is_usable ? nullptr : "the host is not a name or address with an optional port"};
}

}  // namespace fairlead::http
