#include "proxy/flag_routes.h"

#include <format>
#include <map>
#include <stdexcept>

#include "http/path.h"

namespace fairlead::proxy {
namespace {

using Routes = std::vector<std::shared_ptr<const Route>>;

[[noreturn]] void refuse(const std::string& why) { throw std::invalid_argument(why); }

void check_path(std::string_view path) {
  if (std::ranges::any_of(path, [](uint8_t c) { return c <= ' ' || c == 0x7f || c == '?' || c == '#'; })) {
    refuse("a path cannot have a query, a fragment or a space");
  }
  if (http::resolve_dot_segments(path) != path) refuse("a path cannot have . or .. segments");
}

std::string parse_host(std::string_view text) {
  if (text.empty()) return {};
  const auto parts = net::split_host_port(text);
  if (parts && parts->port) refuse("the host before = takes no port; a route applies on every listener");
  std::string host = net::to_lower(parts ? parts->host : "");
  if (host.ends_with('.')) host.pop_back();
  if (!net::is_host_name(host.starts_with("*.") ? host.substr(2) : host) && !net::Address::parse_ip(host)) {
    refuse("what comes before = must be HOST, /PREFIX or HOST/PREFIX");
  }
  return host;
}

std::string parse_prefix(std::string_view text) {
  if (text.empty()) return {};
  check_path(text);
  if (text.ends_with('*')) refuse("a prefix needs no *: /api also takes everything under /api/");
  const std::vector<http::Reading> readings = http::readings_of(text);
  if (readings.size() > 1) refuse("a prefix cannot have %2F, \\ or ;");
  std::string prefix = readings[0].path;
  if (prefix.ends_with('/')) prefix.pop_back();
  return prefix;
}

// Returns the URL's path.
std::string_view parse_url(std::string_view url, const TrustSource& trust, client::Backend& backend) {
  const size_t separator = url.find("://");
  const std::string scheme = net::to_lower(url.substr(0, separator));
  if (separator == std::string_view::npos || (scheme != "http" && scheme != "https" && scheme != "h2c")) {
    refuse("the URL must start with http://, https:// or h2c://");
  }
  url.remove_prefix(separator + 3);
  const std::string_view authority = url.substr(0, url.find_first_of("/?#"));
  if (!backend.aim_at(authority, scheme == "https" ? trust() : nullptr)) {
    refuse("the URL's host must be a name or an address, IPv6 in brackets, and its port from 1 to 65535");
  }
  if (scheme == "h2c") backend.hint = client::Protocol::http2;
  const std::string_view path = url.substr(authority.size());
  check_path(path);
  return path;
}

void add_rule(std::string_view rule, const TrustSource& trust, std::map<std::string, Routes>& by_host) {
  const size_t equals = rule.substr(0, rule.find("://")).rfind('=');
  const std::string_view pattern = equals == std::string_view::npos ? "" : rule.substr(0, equals);
  const std::string_view host_text = pattern.substr(0, pattern.find('/'));
  const std::string host = parse_host(host_text);

  auto route = std::make_shared<Route>();
  auto backend = std::make_shared<client::Backend>();
  route->path = parse_prefix(pattern.substr(host_text.size()));
  route->name = host + (route->path.empty() ? "/" : route->path);
  const std::string_view path = parse_url(rule.substr(equals + 1), trust, *backend);
  if (path != route->path && (path != "/" || !route->path.empty()))
    route->replacement = std::make_shared<std::string>(path);
  route->backend = std::move(backend);

  Routes& routes = by_host[host];
  if (std::ranges::any_of(routes, [&](const auto& other) { return other->path == route->path; })) {
    refuse("an earlier --to has the same host and prefix");
  }
  routes.push_back(std::move(route));
  std::ranges::sort(routes, std::greater(), [](const auto& each) { return each->path.size(); });
}

}  // namespace

RouteTable routes_from_flags(const std::vector<std::string>& rules, const TrustSource& trust) {
  std::map<std::string, Routes> by_host;
  for (const std::string& rule : rules) {
    // Checked first, so that no message below repeats a password.
    const std::string_view after_scheme = std::string_view(rule).substr(std::min(rule.find("://"), rule.size()));
    if (after_scheme.substr(0, after_scheme.find('/', 3)).contains('@')) {
      refuse("--to: a URL cannot hold a user or a password; callers send their own credentials");
    }
    try {
      add_rule(rule, trust, by_host);
    } catch (const std::invalid_argument& error) {
      refuse(std::format("--to {}: {}", rule, error.what()));
    }
  }

  RouteTable table;
  for (const auto& [name, own] : by_host) {
    Routes routes = own;
    const size_t dot = name.find('.');
    for (const std::string& wider : {dot == std::string::npos ? name : "*" + name.substr(dot), std::string()}) {
      const auto found = by_host.find(wider);
      if (wider == name || found == by_host.end()) continue;
      routes.insert(routes.end(), found->second.begin(), found->second.end());
    }
    table.flag_hosts[name] = std::make_shared<VirtualHost>(std::move(routes));
  }
  return table;
}

}  // namespace fairlead::proxy
