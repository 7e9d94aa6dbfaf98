#include "kube/url.h"

#include "http/escapes.h"
#include "http/validator.h"
#include "net/address.h"
#include "net/ascii.h"

namespace fairlead::kube {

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
      !net::is_visible(url.path)) {
    return std::nullopt;
  }
  url.authority = authority;
  url.host = net::to_lower(split->host);
  url.port = split->port.value_or(url.scheme == "https" ? 443 : url.scheme == "http" ? 80 : 1080);
  return url;
}

std::string Url::host_and_port() const { return net::bracketed(host) + ':' + std::to_string(port); }

}  // namespace fairlead::kube
