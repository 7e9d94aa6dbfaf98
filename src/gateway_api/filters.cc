#include "gateway_api/filters.h"

#include <format>

#include "http/escapes.h"
#include "http/path.h"
#include "http/validator.h"
#include "net/joined.h"
#include "net/number.h"

namespace fairlead::gateway_api {
namespace {

using Action = policy::FieldEdit::Action;

policy::Policy& policy_of(Treatment& treatment) {
  return treatment.policy ? *treatment.policy : treatment.policy.emplace();
}

const std::string& header_name(const Node& name) {
  if (!http::is_token(name.text)) unsupported(std::format("\"{}\" is not the name of a header", name.text));
  return name.text;
}

policy::Template fixed_host(const std::string& host) {
  if (!http::is_authority(host) || host.find_first_of("$*") != std::string::npos)
    unsupported(std::format("\"{}\" is not a host", host));
  return policy::Template(host);
}

void add_edits(const Node& modifier, bool of_request, policy::Policy& policy) {
  for (const auto& [list, action] : {std::pair("remove", Action::remove), {"set", Action::set}, {"add", Action::add}}) {
    std::set<std::string> seen;
    for (const Node& item : modifier[list].children) {
      const std::string& name = header_name(action == Action::remove ? item : item["name"]);
      const std::string value(net::trim(item["value"].text));
      if (!seen.insert(net::to_lower(name)).second) continue;
      if (!http::is_field_value(value)) unsupported(std::format("the value of {} has a control character", name));
      if (of_request && action == Action::set && net::equals_nocase(name, "host")) {
        policy.backend_host = fixed_host(value);
      } else if (http::is_framing(name)) {
        unsupported(name + " frames or routes a message, so it cannot be changed");
      } else {
        (of_request ? policy.request_edits : policy.response_edits).push_back({action, name, value});
      }
    }
  }
}

void read_new_path(const Node& path, Treatment& treatment) {
  if (path.is_null()) return;
  const bool whole = path["type"].text == "ReplaceFullPath";
  const Node& written = path[whole ? "replaceFullPath" : "replacePrefixMatch"];
  if (written.is_null() || (!whole && path["type"].text != "ReplacePrefixMatch")) {
    unsupported("a new path needs the type ReplaceFullPath or ReplacePrefixMatch, and the field of that name");
  }
  std::string text = http::make_target(written.text);
  if (text.contains('?') || http::resolve_dot_segments(text) != text)
    unsupported("a new path cannot have a query or dot segments");
  if (!whole && text.ends_with('/')) text.pop_back();
  treatment.new_path = treatment.new_prefix = std::nullopt;
  (whole ? treatment.new_path : treatment.new_prefix) = std::move(text);
}

void read_redirect(const Node& redirect, Treatment& treatment) {
  constexpr std::array kStatuses{301U, 302U, 303U, 307U, 308U};
  const std::string& scheme = redirect["scheme"].text;
  if (!scheme.empty() && scheme != "http" && scheme != "https") unsupported("a redirect's scheme is http or https");
  if (!std::ranges::contains(kStatuses, number_in(redirect["statusCode"])))
    unsupported("a redirect's status is 301, 302, 303, 307 or 308");
  if (!redirect["hostname"].is_null()) fixed_host(redirect["hostname"].text);
  read_new_path(redirect["path"], treatment);
  treatment.redirect = redirect;
}

void add_mirror(const Node& mirror, References& references, Treatment& treatment) {
  const Node& fraction = mirror["fraction"];
  policy::Mirror made{references.resolve(mirror["backendRef"]).backend};
  if (!fraction.is_null()) made = {made.backend, number_in(fraction["numerator"]), number_in(fraction["denominator"])};
  if (!mirror["percent"].is_null()) made = {made.backend, number_in(mirror["percent"]), 100};
  if (made.denominator == 0 || made.numerator > made.denominator)
    unsupported("a mirror takes from none to all of the requests");
  if (made.backend) policy_of(treatment).mirrors.push_back(std::move(made));
}

std::string token_list(const Node& list) {
  std::vector<std::string_view> names;
  for (const Node& name : list.children) {
    if (name.text == "*") return "*";
    names.emplace_back(header_name(name));
  }
  return net::joined(names, ", ");
}

std::shared_ptr<const policy::Cors> read_cors(const Node& node) {
  policy::Cors cors{{},
                    token_list(node["allowMethods"]),
                    token_list(node["allowHeaders"]),
                    token_list(node["exposeHeaders"]),
                    node["allowCredentials"].is_true(),
                    node["maxAge"].text,
                    true};
  if (cors.credentials && cors.exposed_headers == "*") cors.exposed_headers.clear();
  for (const Node& each : node["allowOrigins"].children) {
    std::string origin = net::to_lower(each.text);
    const bool secure = origin.starts_with("https://");
    if (origin != "*" && !secure && !origin.starts_with("http://"))
      unsupported(std::format("\"{}\" is not an origin", each.text));
    // A browser leaves these out.
    if (origin.ends_with(secure ? ":443" : ":80")) origin.resize(origin.rfind(':'));
    cors.origins.push_back(std::move(origin));
  }
  return std::make_shared<policy::Cors>(std::move(cors));
}

// Such as `1h30m` or `500ms`.
net::Duration duration_in(const Node& node) {
  using namespace std::chrono_literals;
  constexpr size_t kLongest = 28;
  net::Duration total{};
  for (std::string_view rest = node.text; !rest.empty();) {
    const size_t digits = std::min(rest.find_first_not_of("0123456789"), rest.size());
    const std::string_view unit = rest.substr(digits, rest.find_first_of("0123456789", digits) - digits);
    const net::Duration scale = unit == "h"    ? 3600000ms
                                : unit == "m"  ? 60000ms
                                : unit == "s"  ? 1000ms
                                : unit == "ms" ? 1ms
                                               : 0ms;
    if (digits == 0 || digits > 5 || scale == 0ms || node.text.size() > kLongest)
      unsupported(std::format("timeouts.{} is not a duration such as 1m30s", node.key));
    total += scale * net::parse_number<int>(rest.substr(0, digits)).value_or(0);
    rest.remove_prefix(digits + unit.size());
  }
  return total;
}

}  // namespace

void unsupported(const std::string& why) { throw Invalid("UnsupportedValue", why); }

void Treatment::add_filters(const Node& filters, References& references) {
  std::set<std::string> seen;
  for (const Node& filter : filters.children) {
    const std::string& type = filter["type"].text;
    const auto settings = [&](std::string_view field) -> const Node& {
      if (filter[field].is_null()) unsupported(std::format("the filter {} has no {}", type, field));
      if (!seen.insert(type).second && type != "RequestMirror")
        throw Invalid("IncompatibleFilters", std::format("the filter {} is repeated", type));
      return filter[field];
    };
    const bool for_http = references.route.kind == Kind::http_route;
    if (type == "RequestHeaderModifier") {
      add_edits(settings("requestHeaderModifier"), true, policy_of(*this));
    } else if (type == "ResponseHeaderModifier") {
      add_edits(settings("responseHeaderModifier"), false, policy_of(*this));
    } else if (type == "RequestMirror") {
      add_mirror(settings("requestMirror"), references, *this);
    } else if (type == "RequestRedirect" && for_http) {
      read_redirect(settings("requestRedirect"), *this);
    } else if (type == "URLRewrite" && for_http) {
      const Node& rewrite = settings("urlRewrite");
      if (!rewrite["hostname"].is_null()) policy_of(*this).backend_host = fixed_host(rewrite["hostname"].text);
      read_new_path(rewrite["path"], *this);
      rewrites = true;
    } else if (type == "CORS" && for_http) {
      policy_of(*this).cors = read_cors(settings("cors"));
    } else {
      const std::string why = std::format("the filter {} is not supported", type);
      if (type == "ExtensionRef") references.unresolved.note({"InvalidKind", why});
      unsupported(why);
    }
  }
  if (rewrites && !redirect.is_null())
    throw Invalid("IncompatibleFilters", "URLRewrite and RequestRedirect cannot be combined");
}

void Treatment::set_timeouts(const Node& timeouts) {
  const net::Duration none{};
  const net::Duration request = duration_in(timeouts["request"]);
  const net::Duration backend = duration_in(timeouts["backendRequest"]);
  if (request != none && backend > request) unsupported("timeouts.backendRequest is longer than timeouts.request");
  if (request != none || backend != none) policy_of(*this).deadline = backend != none ? backend : request;
}

std::shared_ptr<const policy::Policy> Treatment::policy_for(uint16_t listener_port, bool listener_has_tls) const {
  if (!policy && redirect.is_null()) return nullptr;
  auto made = std::make_shared<policy::Policy>(policy.value_or(policy::Policy()));
  if (redirect.is_null()) return made;
  const std::string& scheme = redirect["scheme"].text;
  const std::string& host = redirect["hostname"].text;
  uint32_t port = number_in(redirect["port"]);
  if (port == 0 && scheme.empty()) port = listener_port;
  const bool is_usual = port == ((scheme.empty() ? listener_has_tls : scheme != "http") ? 443 : 80);
  made->redirect = {
      policy::Template(std::format("{}://{}{}", scheme.empty() ? "$scheme" : scheme, host.empty() ? "$host" : host,
                                   port == 0 || is_usual ? "" : std::format(":{}", port))),
      static_cast<int>(number_in(redirect["statusCode"])), true};
  return made;
}

}  // namespace fairlead::gateway_api
