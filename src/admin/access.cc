#include "admin/access.h"

#include <algorithm>
#include <format>
#include <stdexcept>

#include "http/caller_fields.h"
#include "net/digest.h"
#include "net/file.h"

namespace fairlead::admin {
namespace {

constexpr size_t kShortestToken = 16;

// A site can point its own name at 127.0.0.1, and its scripts are then of the same origin as we are.
bool names_loopback(std::string_view authority) {
  const auto parts = net::split_host_port(authority);
  if (!parts) return false;
  const auto address = net::Address::parse_ip(parts->host);
  return address ? address->is_loopback() : net::equals_nocase(parts->host, "localhost");
}

// A service mesh's sidecar relays the whole cluster's callers from another loopback address, such as 127.0.0.6.
bool is_this_machine(const net::Address& peer) {
  const std::string ip = peer.ip_text();
  return ip == "127.0.0.1" || ip == "::1";
}

// A proxy on this machine, such as this very gateway, makes any caller look local. A bare proxy_pass in nginx adds no
// field, but in all but the newest versions it speaks HTTP/1.0, as no client of ours does.
bool was_forwarded(const http::Head& request) {
  return request.version == http::Version::http1_0 || request.find("via") ||
         std::ranges::contains(request.fields, http::Known::forwarding, &http::Field::known);
}

}  // namespace

std::string read_token(const std::string& path) {
  std::string token = net::filled_lines(net::read_file(path));
  if (!token.empty()) token.pop_back();
  if (token.size() < kShortestToken || !net::is_visible(token)) {
    throw std::runtime_error(
        std::format("{} must hold one token of at least {} visible ASCII characters; `openssl rand -hex 16` makes one",
                    path, kShortestToken));
  }
  return token;
}

Access::Access(std::string token_file) : token_file_(std::move(token_file)) {
  if (!token_file_.empty()) read_token(token_file_);
}

std::optional<Access::Refusal> Access::judge(const http::Head& request, const net::Address& peer, Wants wants) const {
  if (wants == Wants::api ? http::comes_from_another_site(request) : http::has_foreign_origin(request)) {
    return Refusal{403, "requests from other origins are refused"};
  }
  // The page itself holds no data, and is what asks for the token.
  if (!token_file_.empty()) return wants == Wants::api ? judge_token(request) : std::nullopt;
  if (is_this_machine(peer) && names_loopback(request.authority) && !was_forwarded(request)) return std::nullopt;
  return Refusal{403, "without --admin-token-file, this answers only at localhost, and not through a proxy"};
}

std::optional<Access::Refusal> Access::judge_token(const http::Head& request) const {
  std::string expected;
  try {
    expected = read_token(token_file_);
  } catch (const std::runtime_error&) {
    return Refusal{503, "the file given as --admin-token-file no longer holds a usable token"};
  }
  const auto given = http::bearer_token(request.find("authorization").value_or(""));
  // Hashes are compared, so the time taken says nothing about the token.
  if (given && net::digest("SHA256", *given) == net::digest("SHA256", expected)) return std::nullopt;
  return Refusal{401, "the admin token is missing or wrong"};
}

}  // namespace fairlead::admin
