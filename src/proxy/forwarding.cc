#include "proxy/forwarding.h"

#include <array>
#include <bit>

#include "http/escapes.h"
#include "net/ascii.h"
#include "net/number.h"
#include "net/random.h"

namespace fairlead::proxy {
namespace {

using http::Field;
using http::Known;

constexpr size_t kLongestRequestId = 128;

std::string_view make_request_id(http::Arena& arena) {
  // Every request gets one, so it is written a byte at a time from a table.
  static constexpr auto kHexPairs = [] {
    std::array<std::array<char, 2>, 256> pairs{};
    for (size_t i = 0; i < pairs.size(); ++i) pairs[i] = {"0123456789abcdef"[i >> 4], "0123456789abcdef"[i & 15]};
    return pairs;
  }();
  constexpr size_t kDigits = 32;
  char* id = arena.allocate(kDigits);
  char* at = id;
  for (const uint8_t byte :
       std::bit_cast<std::array<uint8_t, kDigits / 2>>(std::array{net::random_bits(), net::random_bits()})) {
    at = std::ranges::copy(kHexPairs[byte], at).out;
  }
  return {id, kDigits};
}

bool is_usual_spelling(std::string_view name) {
  return std::ranges::all_of(name, [](char c) { return net::is_alphanumeric(c) || c == '-'; });
}

// Removes every field of that name, and returns their values joined.
std::string take_all(http::Head& request, std::string_view name) {
  std::string values = request.joined(name);
  request.erase(name);
  return values;
}

std::optional<net::Address> parse_hop(std::string_view text) {
  if (const auto bare = net::Address::parse_ip(text)) return bare;
  const auto parts = net::split_host_port(text);  // some balancers add the port
  return parts ? net::Address::parse_ip(parts->host) : std::nullopt;
}

// Each trusted hop vouches for the one to its left, so the client is the rightmost that is not trusted.
net::Address find_client(std::string_view chain, net::Address nearest, const server::Settings& settings) {
  while (!chain.empty() && settings.trusts(nearest)) {
    const size_t comma = chain.rfind(',');
    const auto hop = parse_hop(net::trim(chain.substr(comma + 1)));
    if (!hop) break;
    nearest = *hop;
    chain = chain.substr(0, comma == std::string_view::npos ? 0 : comma);
  }
  return nearest;
}

// Finds the client behind a trusted proxy, leaves only the fields that are believed, and returns the hops before it.
std::string believe(http::Head& request, const server::Settings& settings, Origin& origin) {
  using enum server::Belief::Address;
  const server::Belief& belief = settings.belief;
  std::string earlier = belief.address == named_field ? request.joined(belief.address_field) : "";
  if (!earlier.empty()) origin.claimed_chain = request.arena.keep(earlier);
  std::string forwarded_for = take_all(request, "X-Forwarded-For");
  const std::string real_ip = take_all(request, "X-Real-IP");
  if (belief.address == usual_fields) {
    earlier = std::move(forwarded_for);
    origin.client = find_client(earlier.empty() ? real_ip : earlier, origin.client, settings);
  } else {
    request.erase("forwarded");
    origin.client = find_client(earlier, origin.client, settings);
  }
  if (!belief.other_fields) {
    std::erase_if(request.fields, [](const Field& field) { return field.known == Known::forwarding; });
  }
  if (auto schemes = request.find("x-forwarded-proto")) {
    const std::string_view scheme = net::trim(schemes->substr(schemes->rfind(',') + 1));
    origin.secure = net::equals_nocase(scheme, "https") || net::equals_nocase(scheme, "wss");
  }
  const std::string id = take_all(request, "X-Request-ID");
  if (id.size() <= kLongestRequestId) origin.request_id = request.arena.keep(id);
  return earlier;
}

}  // namespace

Origin set_forwarding_fields(http::Head& request, const server::Caller& caller, const server::Settings& settings) {
  const bool trusted = settings.trusts(caller.address);
  Origin origin{caller.address, {}, {}, caller.transport == server::Caller::Transport::tls};
  std::erase_if(request.fields, [&](const Field& field) {
    if (field.known != Known::forwarding) return false;
    if (net::equals_nocase(field.name, "x-forwarded-for")) origin.claimed_chain = field.value;
    return !(trusted && is_usual_spelling(field.name));
  });
  const auto add = [&](std::string_view name, std::string_view kept_value) {
    if (!trusted || !request.find(name)) request.fields.push_back({name, kept_value, Known::forwarding});
  };

  std::string_view client_ip = request.arena.keep(caller.ip);
  std::string_view chain = client_ip;
  if (trusted) {
    std::string earlier = believe(request, settings, origin);
    client_ip = request.arena.keep(origin.client.ip_text());
    if (!earlier.empty()) chain = request.arena.keep(earlier.append(", ").append(caller.ip));
  }
  if (origin.request_id.empty()) origin.request_id = make_request_id(request.arena);

  const net::Digits port(caller.dialled_port);
  add("X-Forwarded-For", chain);
  add("X-Forwarded-Proto", origin.secure ? "https" : "http");
  if (!request.authority.empty()) add("X-Forwarded-Host", request.authority);
  add("X-Forwarded-Port", request.arena.keep(port.view()));
  add("X-Real-IP", client_ip);
  request.fields.push_back({"X-Request-ID", origin.request_id, Known::request_id});
  return origin;
}

void add_ingress_fields(http::Head& request, const Origin& origin, bool full_chain) {
  request.erase("proxy");  // CGI would turn it into HTTP_PROXY
  const auto set = [&request](std::string_view name, std::string_view value) {
    request.erase(name);
    if (!value.empty()) request.fields.push_back({name, value, Known::forwarding});
  };
  // Backends written for ingress-nginx take the first address for the client's, and a client can claim any there.
  if (!full_chain && !origin.claimed_chain.empty()) set("X-Forwarded-For", request.find("x-real-ip").value_or(""));
  set("X-Forwarded-Scheme", origin.secure ? "https" : "http");
  set("X-Scheme", origin.secure ? "https" : "http");
  set("X-Original-Forwarded-For", origin.claimed_chain);
}

void add_forwarded_prefix(http::Head& request, std::string_view prefix) {
  std::string whole = take_all(request, "X-Forwarded-Prefix");
  if (whole.ends_with('/')) whole.pop_back();
  request.add("X-Forwarded-Prefix", whole + http::percent_encode(prefix), Known::forwarding);
}

}  // namespace fairlead::proxy
