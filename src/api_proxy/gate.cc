#include "api_proxy/gate.h"

#include <openssl/crypto.h>

#include "http/caller_fields.h"
#include "http/escapes.h"
#include "http/path.h"
#include "net/address.h"
#include "net/digest.h"
#include "net/file.h"

namespace fairlead::api_proxy {
namespace {

using policy::Regex;

constexpr auto kTokenFileLife = std::chrono::seconds(1);
constexpr std::string_view kTokenProtocol = "base64url.bearer.authorization.k8s.io.";

std::vector<Regex> compile(const std::vector<std::string>& patterns, const std::string& flag) {
  std::vector<Regex> compiled;
  try {
    for (const std::string& pattern : patterns) {
      if (!pattern.empty()) compiled.emplace_back(pattern, Regex::Use::search);
    }
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(flag + ": " + error.what());
  }
  return compiled;
}

// A match that costs too much counts against the caller, in both.
bool accepted_by(const std::vector<Regex>& patterns, std::string_view text) {
  return std::ranges::any_of(patterns, [text](const Regex& each) { return each.match(text) == Regex::Outcome::yes; });
}
bool rejected_by(const std::vector<Regex>& patterns, std::string_view text) {
  return std::ranges::any_of(patterns, [text](const Regex& each) { return each.match(text) != Regex::Outcome::no; });
}

// Whole segments only.
bool take_prefix(std::string_view& target, std::string_view prefix) {
  while (prefix.ends_with('/')) prefix.remove_suffix(1);
  if (!target.starts_with(prefix) || !target.substr(prefix.size()).starts_with('/')) return false;
  target.remove_prefix(prefix.size());
  return true;
}

void drop_credentials(http::Head& request) {
  for (http::Field& field : request.fields) {
    if (!net::equals_nocase(field.name, "Sec-WebSocket-Protocol") || !field.value.contains(kTokenProtocol)) continue;
    std::string kept;
    for (std::string_view rest = field.value; !rest.empty();) {
      const std::string_view protocol = net::trim(net::take_until(rest, ','));
      if (!protocol.starts_with(kTokenProtocol)) kept.append(kept.empty() ? "" : ", ").append(protocol);
    }
    field.value = request.arena.keep(kept);
  }
  // X-Remote-* would be believed if our certificate were a front proxy's.
  std::erase_if(request.fields, [](const http::Field& field) {
    const auto begins = [&](std::string_view start) {
      return http::spelt_like(field.name.substr(0, start.size()), start);
    };
    return begins("Authorization") || begins("Proxy-Authorization") || begins("Impersonate-") || begins("X-Remote-");
  });
}

}  // namespace

Gate::Gate(const GateOptions& options)
    : options_(options),
      accept_hosts_(compile(options.accept_hosts, "--accept-hosts")),
      accept_paths_(compile(options.accept_paths, "--accept-paths")),
      reject_paths_(compile(options.reject_paths, "--reject-paths")),
      reject_methods_(compile(options.reject_methods, "--reject-methods")) {
  if (!options.token_file.empty()) read_token();
}

void Gate::read_token() {
  token_digest_.clear();
  token_read_ = net::Loop::current().now();
  const std::string& path = options_.token_file;
  token_digest_ = net::digest("SHA256", net::sole_line(net::read_file(path), "--token-file " + path));
}

bool Gate::has_token(const http::Head& request) {
  try {
    if (net::Loop::current().now() - token_read_ > kTokenFileLife) read_token();
  } catch (const std::runtime_error&) {
    return false;  // to remove the file is to withdraw the token
  }
  const std::string_view field = request.find("Authorization").value_or("");
  const http::BasicLogin login = http::basic_login(field).value_or(http::BasicLogin{});
  const std::string offered = net::digest("SHA256", http::bearer_token(field).value_or(login.password));
  return offered.size() == token_digest_.size() &&
         CRYPTO_memcmp(offered.data(), token_digest_.data(), offered.size()) == 0;
}

bool Gate::accepts_host(std::string_view authority) const {
  const auto parts = net::split_host_port(authority);
  if (!parts) return false;
  const std::string_view host = parts->host;
  if (accept_hosts_.empty()) {
    return net::equals_nocase(host, "localhost") || host == "127.0.0.1" || host == "::1" || host == options_.address;
  }
  return accepted_by(accept_hosts_, host) ||
         (authority.starts_with('[') && accepted_by(accept_hosts_, authority.substr(0, host.size() + 2)));
}

bool Gate::accepts_path(std::string_view path) const {
  if (accept_paths_.empty() && reject_paths_.empty()) return true;
  const auto passes = [this](std::string_view text) {
    return !rejected_by(reject_paths_, text) && (accept_paths_.empty() || accepted_by(accept_paths_, text));
  };
  return passes(http::percent_decode(path)) &&
         (http::is_plain_path(path) || std::ranges::all_of(http::readings_of(path), passes, &http::Reading::path));
}

std::optional<stream::Ending> Gate::admit_caller(const http::Head& request) {
  if (!options_.disable_filter) {
    if (!accepts_host(request.authority)) return refusal(403, "this Host is not among --accept-hosts");
    if (http::comes_from_another_site(request)) return refusal(403, "pages of another origin may not use this proxy");
    if (rejected_by(reject_methods_, request.method)) return refusal(403, "this method is among --reject-methods");
  }
  if (!options_.token_file.empty() && !has_token(request))
    return refusal(401, "this proxy needs its --token-file's token");
  return std::nullopt;
}

std::optional<stream::Ending> Gate::admit_request(http::Head& request, std::optional<Owner>& owner) const {
  std::string_view& target = request.target;
  if (!http::is_plain_path(request.path())) {
    target = request.arena.keep(http::resolve_dot_segments(request.path()).append(request.query()));
  }
  // As in kubectl, a prefix that begins with /api only narrows what is served.
  const bool narrows = options_.api_prefix.starts_with("/api");
  if (!narrows && !take_prefix(target, options_.api_prefix)) return refusal(404, "this path is outside --api-prefix");

  bool meant_as_owner = target.starts_with(kOwnerPrefix);
  if (meant_as_owner) {
    const size_t end = std::min(target.find_first_of("/?", kOwnerPrefix.size()), target.size());
    owner = Owner::decode(http::percent_decode(target.substr(kOwnerPrefix.size(), end - kOwnerPrefix.size())));
    target = request.arena.keep(http::make_target(target.substr(end)));
  } else if (const auto basic = http::basic_login(request.find("Authorization").value_or(""))) {
    owner = Owner::decode(basic->user);
    meant_as_owner = basic->user.starts_with("eyJ");  // base64 of `{"`, and so not just any user's name
  }
  if (meant_as_owner && !owner) {
    return refusal(400, "the owner is not base64 of JSON with apiVersion, kind, name and uid");
  }

  if (std::string_view rest = target; narrows && !take_prefix(rest, options_.api_prefix)) {
    return refusal(404, "this path is outside --api-prefix");
  }
  if (!options_.disable_filter && !accepts_path(request.path())) {
    return refusal(403, "this path is among --reject-paths, or not among --accept-paths");
  }
  drop_credentials(request);
  return std::nullopt;
}

}  // namespace fairlead::api_proxy
