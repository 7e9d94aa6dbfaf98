#include "kube/url.h"

#include <fmt/format.h>

#include <cstdlib>
#include <stdexcept>

#include "http/path.h"
#include "http/validator.h"
#include "net/address.h"
#include "net/ascii.h"

namespace fairlead::kube {
namespace {

std::string in_either_case(const char* name) {
  const std::string value = environment(name);
  return value.empty() ? environment(net::to_lower(name).c_str()) : value;
}

bool exempts(std::string_view entry, const Url& server, const std::optional<net::Address>& ip) {
  if (entry == "*") return true;
  try {
    const net::Cidr range = net::Cidr::parse(entry);
    return ip && range.contains(*ip);
  } catch (const std::invalid_argument&) {
    const auto named = net::split_host_port(entry);
    if (!named || named->host.empty() || named->port.value_or(server.port) != server.port) return false;
    if (ip) return net::Address::parse_ip(named->host) == ip;
    const std::string domain(named->host.substr(named->host.starts_with("*.") ? 1 : 0));
    return server.host == domain || server.host.ends_with(domain.starts_with('.') ? domain : '.' + domain);
  }
}

}  // namespace

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::optional<Url> Url::parse(std::string_view text, std::string_view default_scheme) {
  Url url;
  url.scheme = default_scheme;
  if (const size_t separator = text.find("://"); separator != std::string_view::npos) {
    url.scheme = net::to_lower(text.substr(0, separator));
    text.remove_prefix(separator + 3);
  }
  if (url.scheme == "socks5h") url.scheme = "socks5";
  if (url.scheme != "http" && url.scheme != "https" && url.scheme != "socks5") return std::nullopt;
  text = text.substr(0, text.find_first_of("?#"));
  std::string_view authority = text.substr(0, text.find('/'));
  url.path = text.substr(authority.size());
  while (url.path.ends_with('/')) url.path.pop_back();
  if (const size_t at = authority.rfind('@'); at != std::string_view::npos) {
    std::string_view login = authority.substr(0, at);
    url.username = http::percent_decode(net::take_until(login, ':'));
    url.password = http::percent_decode(login);
    authority.remove_prefix(at + 1);
  }
  const auto split = net::split_host_port(authority);
  if (!split || split->host.empty() || split->port == 0 || !http::is_authority(authority) ||
      net::any_byte(url.path, [](uint8_t byte) { return byte <= ' ' || byte > '~'; })) {
    return std::nullopt;
  }
  url.authority = authority;
  url.host = net::to_lower(split->host);
  url.port = split->port.value_or(url.scheme == "https" ? 443 : url.scheme == "http" ? 80 : 1080);
  return url;
}

std::string Url::host_and_port() const {
  return (net::contains(host, ":") ? '[' + host + ']' : host) + ':' + std::to_string(port);
}

std::optional<Url> proxy_from_environment(const Url& server) {
  const char* variable = server.scheme == "https" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const std::string proxy = in_either_case(variable);
  if (proxy.empty()) return std::nullopt;
  const auto ip = net::Address::parse_ip(server.host);
  const std::string exemptions = "localhost,127.0.0.0/8,::1," + net::to_lower(in_either_case("NO_PROXY"));
  for (std::string_view rest = exemptions; !rest.empty();) {
    if (exempts(net::trim(net::take_until(rest, ',')), server, ip)) return std::nullopt;
  }
  if (auto url = Url::parse(proxy, "http")) return url;
  throw std::runtime_error(std::string(variable) + " must be an http://, https:// or socks5:// URL");
}

}  // namespace fairlead::kube
