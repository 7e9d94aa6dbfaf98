#include "kube/proxy_variables.h"

#include <stdexcept>

#include "net/address.h"
#include "net/ascii.h"
#include "net/environment.h"

namespace fairlead::kube {
namespace {

std::string in_either_case(const char* name) {
  const std::string value = net::environment(name);
  return value.empty() ? net::environment(net::to_lower(name).c_str()) : value;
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
