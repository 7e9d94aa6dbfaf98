#include "tunnel/credentials.h"

#include <ctime>
#include <format>
#include <stdexcept>

#include "http/validator.h"
#include "net/ascii.h"
#include "net/digest.h"
#include "net/file.h"
#include "net/number.h"
#include "tunnel/protocol.h"

namespace fairlead::tunnel {
namespace {

bool is_within(std::string_view path, std::string_view scope) {
  return path.starts_with(scope) && (scope.ends_with('/') || path.size() == scope.size() || path[scope.size()] == '/');
}

void add_header(http::Head& request, std::string_view line, const std::string& source) {
  const bool has_colon = line.contains(':');
  const std::string_view name = net::take_until(line, ':');
  if (!has_colon || !http::is_token(name) || !http::is_field_value(net::trim(line))) {
    throw std::runtime_error(source + " is not of the form `NAME: VALUE`");
  }
  if (http::is_framing(name)) throw std::runtime_error(std::format("{} cannot set {}", source, name));
  request.add(request.arena.keep(name), net::trim(line));
}

}  // namespace

std::string cookies_for(std::string_view file, const kube::Url& url, std::string_view path, int64_t now) {
  constexpr std::string_view kHttpOnly = "#HttpOnly_";
  std::string field;
  size_t number = 0;
  for (std::string_view line : net::lines_of(file)) {
    ++number;
    if (net::starts_with_nocase(line, kHttpOnly)) line.remove_prefix(kHttpOnly.size());
    if (line.empty() || line.starts_with('#')) continue;
    std::array<std::string_view, 6> columns;
    for (std::string_view& column : columns) column = net::take_until(line, '\t');
    const auto& [domain_text, subdomains, scope, secure, expiry_text, name] = columns;
    if (name.empty() || !http::is_field_value(name) || !http::is_field_value(line)) {
      throw std::runtime_error(
          std::format("line {} is not in the Netscape format, of seven columns with tabs between", number));
    }
    const std::string domain = net::to_lower(domain_text.substr(domain_text.starts_with('.') ? 1 : 0));
    const bool for_host = url.host == domain ||
                          (net::equals_nocase(subdomains, "TRUE") && url.host.ends_with('.' + domain)) ||
                          (!url.host.contains('.') && domain == url.host + ".local");  // as Python stores those
    const double expiry = net::parse_number<double>(expiry_text).value_or(0);
    if (!for_host || !is_within(path, scope) || (expiry != 0 && expiry <= static_cast<double>(now))) continue;
    if (net::equals_nocase(secure, "TRUE") && url.scheme != "https") continue;
    field += std::format("{}{}={}", field.empty() ? "" : "; ", name, line);
  }
  return field;
}

void add_credentials(http::Head& request, const kube::Url& url, const Login& login, const std::string& token) {
  for (const std::string& header : login.headers) {
    if (!header.starts_with('@')) {
      add_header(request, header, "a --header");
      continue;
    }
    const std::string text = net::read_file(header.substr(1));
    for (const std::string_view line : net::lines_of(text)) {
      if (!line.empty() && !line.starts_with('#')) add_header(request, line, "a line of " + header.substr(1));
    }
  }
  if (!login.basic_auth.empty()) request.add("Authorization", "Basic " + net::base64_encode(login.basic_auth));
  if (!login.cookie_file.empty()) {
    const std::string text = net::read_file(login.cookie_file);
    try {
      const std::string cookies = cookies_for(text, url, request.path(), std::time(nullptr));
      if (!cookies.empty()) request.add("Cookie", cookies);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(login.cookie_file + ": " + error.what());
    }
  }
  // Many a proxy in front takes Authorization for itself, and nginx refuses two.
  if (login.has_proxy_credentials()) {
    request.add(kTokenField, token);
  } else {
    request.add("Authorization", "Bearer " + token);
  }
}

}  // namespace fairlead::tunnel
