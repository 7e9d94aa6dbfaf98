#include "policy/template.h"

#include <format>
#include <optional>
#include <stdexcept>

#include "http/escapes.h"
#include "http/validator.h"
#include "net/ascii.h"

namespace fairlead::policy {
namespace {

std::optional<std::string_view> plain_value(std::string_view name, const Facts& facts) {
  const http::Head& request = *facts.request;
  const std::string_view query = facts.target.substr(std::min(facts.target.find('?'), facts.target.size()));
  if (net::is_digit(name[0])) return facts.groups[static_cast<size_t>(name[0] - '0')];
  if (name == "http_host" || name == "best_http_host") return facts.authority;
  if (name == "scheme" || name == "pass_access_scheme") return facts.scheme();
  if (name == "request_uri") return facts.target;
  if (name == "uri") return facts.path;
  if (name == "args" || name == "query_string") return query.substr(query.empty() ? 0 : 1);
  if (name == "is_args") return query.substr(0, query.size() > 1 ? 1 : 0);
  if (name == "request_method") return request.method;
  if (name == "req_id" || name == "request_id") return facts.id;
  if (name == "pass_port") return request.find("x-forwarded-port").value_or("");
  if (name == "proxy_add_x_forwarded_for") return request.find("x-forwarded-for").value_or("");
  if (name.starts_with("cookie_")) return facts.cookie(name.substr(7));
  if (name.starts_with("arg_"))
    return pair_named(query.substr(query.empty() ? 0 : 1), '&', name.substr(4)).value_or("");
  return std::nullopt;
}

// A variable cannot say whether its header has dashes or underscores.
std::string fields_named_like(std::string_view variable, const http::Head& request) {
  std::string name(variable);
  std::ranges::replace(name, '_', '-');
  if (request.find(name)) return request.joined(name);
  const auto alike = std::ranges::find_if(request.fields, [&](const http::Field& field) {
    const auto fold = [](char c) { return c == '_' ? '-' : net::lower(c); };
    return std::ranges::equal(field.name, name, {}, fold, fold);
  });
  return alike == request.fields.end() ? "" : request.joined(alike->name);
}

std::optional<std::string_view> route_value(std::string_view name, const RouteNames& names) {
  if (name == "namespace") return names.ns;
  if (name == "ingress_name") return names.ingress;
  if (name == "service_name") return names.service;
  if (name == "service_port") return names.port;
  return std::nullopt;
}

std::string value_of(std::string_view name, const Facts& facts) {
  if (name == "host" || name == "server_name") return net::to_lower(facts.host());
  if (name == "remote_addr" || name == "binary_remote_addr") return facts.client.ip_text();
  if (name == "server_port") return std::to_string(facts.dialled_port);
  if (name == "escaped_request_uri") return http::escape_component(facts.target);
  if (const auto value = plain_value(name, facts)) return std::string(*value);
  if (name.starts_with("http_")) return fields_named_like(name.substr(5), *facts.request);
  if (name == "remote_user") return http::percent_encode(facts.login().value_or(http::BasicLogin{}).user);
  if (route_value(name, {})) return {};
  throw std::invalid_argument(std::format("the variable ${} is not supported", name));
}

// Removes and returns the name at the start of what follows a `$`. Empty if there is none.
std::string_view take_name(std::string_view& rest) {
  const bool braced = rest.starts_with('{');
  const std::string_view from = rest.substr(braced ? 1 : 0);
  const auto in_name = [](char c) { return net::is_alphanumeric(c) || c == '_'; };
  const auto length = static_cast<size_t>(std::ranges::find_if_not(from, in_name) - from.begin());
  const std::string_view name = from.substr(0, length > 0 && net::is_digit(from[0]) ? 1 : length);
  if (braced && (name.empty() || !from.substr(name.size()).starts_with('}'))) {
    throw std::invalid_argument("${ needs a name and a }");
  }
  rest.remove_prefix(name.size() + (braced ? 2 : 0));
  return name;
}

template <typename Value>
std::string with_values(std::string_view rest, Value value) {
  std::string result;
  while (!rest.empty()) {
    const bool has_variable = rest.contains('$');
    result += net::take_until(rest, '$');
    if (!has_variable) break;
    const std::string_view name = take_name(rest);
    result += name.empty() ? "$" : value(name);
  }
  return result;
}

}  // namespace

Template::Template(std::string text) : text_(std::move(text)) {
  if (!http::is_field_value(text_)) throw std::invalid_argument("it has a control character");
  if (std::ranges::count(text_, '$') > 32) throw std::invalid_argument("it has more than 32 variables");
  const http::Head nothing;
  expand({.request = &nothing});
}

std::string Template::expand(const Facts& facts) const {
  return with_values(text_, [&facts](std::string_view name) { return value_of(name, facts); });
}

std::string Template::expand_with_query(const Facts& facts) const {
  const size_t own_query = std::min(text_.find('?'), text_.size());
  const std::string_view text = text_;
  std::string url =
      with_values(text.substr(0, own_query), [&](std::string_view name) { return value_of(name, facts); });
  url += with_values(text.substr(own_query), [&](std::string_view name) {
    return net::is_digit(name[0]) || name == "uri" ? http::move_to_query(value_of(name, facts)) : value_of(name, facts);
  });
  const std::string_view query = facts.target.substr(std::min(facts.target.find('?'), facts.target.size()));
  if (!url.contains('?')) {
    url += query;
  } else if (url.ends_with('?')) {
    url.pop_back();
  } else if (query.size() > 1) {
    url.append("&").append(query.substr(1));
  }
  return url;
}

std::optional<std::string> Template::expand_unless_blank(const Facts& facts) const {
  std::optional<bool> blank;
  std::string text = with_values(text_, [&](std::string_view name) {
    std::string value = value_of(name, facts);
    blank = blank.value_or(true) && value.empty();
    return value;
  });
  return blank.value_or(false) ? std::nullopt : std::optional(std::move(text));
}

bool Template::names_route() const {
  bool found = false;
  with_values(text_, [&found](std::string_view name) {
    found |= route_value(name, {}).has_value();
    return std::string();
  });
  return found;
}

Template Template::filled_in(const RouteNames& names) const {
  return Template(with_values(text_, [&names](std::string_view name) {
    const std::string_view value = route_value(name, names).value_or("");
    return value.empty() ? std::format("${{{}}}", name) : http::escape_component(value);
  }));
}

}  // namespace fairlead::policy
