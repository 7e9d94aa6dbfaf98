#include "client/forward_proxy.h"

#include <algorithm>
#include <array>
#include <format>

#include "net/address.h"
#include "net/ascii.h"
#include "net/digest.h"

namespace fairlead::client {
namespace {

using namespace std::string_literals;

constexpr char kSocks = 5;
constexpr char kNoLogin = 0, kPassword = 2;
constexpr char kIpv4 = 1, kName = 3, kIpv6 = 4;

std::string counted(std::string_view text) {
  text = text.substr(0, 255);
  return static_cast<char>(text.size()) + std::string(text);
}

}  // namespace

std::string ProxyHandshake::greeting() const {
  const bool logs_in = !proxy_.username.empty();
  if (proxy_.kind == ForwardProxy::Kind::socks5) {
    return logs_in ? std::string{kSocks, 2, kNoLogin, kPassword} : std::string{kSocks, 1, kNoLogin};
  }
  std::string request =
      std::format("CONNECT {0}:{1} HTTP/1.1\r\nHost: {0}:{1}\r\n", net::bracketed(proxy_.host), proxy_.port);
  if (logs_in) {
    request += "Proxy-Authorization: Basic " + net::base64_encode(proxy_.username + ':' + proxy_.password) + "\r\n";
  }
  return request + "\r\n";
}

ProxyHandshake::Step ProxyHandshake::read(std::string_view& input) {
  if (proxy_.kind == ForwardProxy::Kind::http) return read_http(input);
  if (awaited_ == Awaited::connection) return read_socks_connection(input);
  if (input.size() < 2) return {};
  const char version = input[0];
  const char answer = input[1];
  input.remove_prefix(2);
  if (awaited_ == Awaited::login)
    return answer == 0 ? ask_socks_to_connect() : Step{.error = "it refused the password"};
  if (version != kSocks) return {.error = "it does not speak SOCKS5"};
  if (answer == kNoLogin) return ask_socks_to_connect();
  if (answer != kPassword || proxy_.username.empty()) return {.error = "it demands a login that we do not have"};
  awaited_ = Awaited::login;
  return {'\x01' + counted(proxy_.username) + counted(proxy_.password)};
}

ProxyHandshake::Step ProxyHandshake::read_http(std::string_view& input) {
  http::Head head;
  const auto [complete, fault] = reader_.read(input, http::Validator::Part::response, head);
  if (fault) return {.error = "its answer is not HTTP: "s + fault.what};
  if (!complete || head.is_interim()) return {};
  if (head.status / 100 == 2) return {.done = true};
  return {.error = std::format("it answered CONNECT with {} {}", head.status, http::reason_phrase(head.status))};
}

ProxyHandshake::Step ProxyHandshake::ask_socks_to_connect() {
  awaited_ = Awaited::connection;
  std::string request{kSocks, 1, 0};
  if (const auto address = net::Address::parse_ip(proxy_.host)) {
    request += address->is_v4() ? kIpv4 : kIpv6;
    request.append(address->ip.begin() + (address->is_v4() ? 12 : 0), address->ip.end());
  } else {
    request += kName + counted(proxy_.host);
  }
  return {request + static_cast<char>(proxy_.port >> 8) + static_cast<char>(proxy_.port)};
}

ProxyHandshake::Step ProxyHandshake::read_socks_connection(std::string_view& input) {
  constexpr std::array kRefusals{"general failure",  "not allowed",        "network unreachable",
                                 "host unreachable", "connection refused", "timed out"};
  if (input.size() >= 2 && input[1] != 0) {
    const size_t index = static_cast<uint8_t>(input[1]) - 1U;
    return {.error = "it could not connect: "s + (index < kRefusals.size() ? kRefusals[index] : "not supported")};
  }
  if (input.size() < 5) return {};
  const size_t size = 6 + (input[3] == kIpv4 ? 4U : input[3] == kIpv6 ? 16U : 1U + static_cast<uint8_t>(input[4]));
  if (input.size() < size) return {};
  input.remove_prefix(size);
  return {.done = true};
}

}  // namespace fairlead::client
