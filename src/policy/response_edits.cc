#include "policy/response_edits.h"

#include "net/ascii.h"

namespace fairlead::policy {
namespace {

bool origin_matches(std::string_view pattern, std::string_view origin) {
  const size_t star = pattern.find("*.");
  if (star == std::string_view::npos) return net::equals_nocase(pattern, origin);
  const std::string_view end = pattern.substr(star + 1);
  if (origin.size() <= star + end.size()) return false;
  const std::string_view label = origin.substr(star, origin.size() - star - end.size());
  return net::starts_with_nocase(origin, pattern.substr(0, star)) &&
         net::equals_nocase(origin.substr(star + label.size()), end) &&
         std::ranges::all_of(label, [](char c) { return net::is_alphanumeric(c) || c == '-'; });
}

std::string_view without_dot(std::string_view domain) { return domain.substr(domain.starts_with('.') ? 1 : 0); }

}  // namespace

void ResponseEdits::prepare(const Policy& policy, const Facts& facts) {
  replacing_ = policy.response_fields;
  if (facts.secure && !policy.strict_transport_security.empty()) {
    replacing_.emplace_back("Strict-Transport-Security", policy.strict_transport_security);
  }
  if (policy.cors) prepare_cors(*policy.cors, *facts.request);
  const auto expand = [&facts](const std::optional<Substitution>& rule) -> std::optional<Replacement> {
    if (!rule) return std::nullopt;
    return Replacement{rule->from, rule->to.expand(facts)};
  };
  location_ = expand(policy.location);
  cookie_domain_ = expand(policy.cookie_domain);
  cookie_path_ = expand(policy.cookie_path);
}

void ResponseEdits::prepare_cors(const Cors& cors, const http::Head& request) {
  owns_cors_ = true;
  const bool any = std::ranges::find(cors.origins, "*") != cors.origins.end();
  const std::string_view origin = request.find("origin").value_or("");
  if (!any) added_.emplace_back("Vary", "Origin");
  if (!any &&
      std::ranges::none_of(cors.origins, [&](const auto& pattern) { return origin_matches(pattern, origin); })) {
    return;
  }
  preflight_ = request.method == "OPTIONS";
  const auto add = [this](const char* name, std::string_view value) {
    if (!value.empty()) added_.emplace_back(name, value);
  };
  add("Access-Control-Allow-Origin", any ? "*" : origin);
  add("Access-Control-Allow-Credentials", cors.credentials ? "true" : "");
  add("Access-Control-Allow-Methods", cors.methods);
  add("Access-Control-Allow-Headers", cors.headers);
  add("Access-Control-Expose-Headers", cors.exposed_headers);
  add("Access-Control-Max-Age", cors.max_age);
}

std::string ResponseEdits::edit_cookie(std::string_view cookie) const {
  std::string edited(net::take_until(cookie, ';'));
  while (!cookie.empty()) {
    const std::string_view attribute = net::trim(net::take_until(cookie, ';'));
    std::string_view value = attribute;
    const std::string_view name = net::take_until(value, '=');
    edited += "; ";
    if (cookie_domain_ && net::equals_nocase(name, "domain") &&
        net::equals_nocase(without_dot(value), without_dot(cookie_domain_->from))) {
      edited.append(name).append("=").append(cookie_domain_->to);
    } else if (cookie_path_ && net::equals_nocase(name, "path") && value.starts_with(cookie_path_->from)) {
      edited.append(name).append("=").append(cookie_path_->to).append(value.substr(cookie_path_->from.size()));
    } else {
      edited += attribute;
    }
  }
  return edited;
}

void ResponseEdits::apply(http::Head& response) const {
  for (http::Field& field : response.fields) {
    const auto is = [&field](std::string_view name) { return net::equals_nocase(field.name, name); };
    if ((cookie_domain_ || cookie_path_) && is("set-cookie"))
      field.value = response.arena.keep(edit_cookie(field.value));
    if (!location_ || (!is("location") && !is("refresh"))) continue;
    const size_t marker = is("refresh") ? net::to_lower(field.value).find("url=") : std::string::npos;
    const size_t url = marker == std::string::npos ? 0 : marker + 4;
    if (!field.value.substr(url).starts_with(location_->from)) continue;
    field.value = response.arena.keep(std::string(field.value).replace(url, location_->from.size(), location_->to));
  }
  if (owns_cors_) {
    std::erase_if(response.fields,
                  [](const http::Field& field) { return net::starts_with_nocase(field.name, "access-control-"); });
  }
  for (const auto& [name, value] : replacing_) {
    if (!http::is_framing(name)) response.erase(name);
  }
  FieldList fields;
  append_to(fields);
  response.add_all(fields);
}

void ResponseEdits::append_to(FieldList& fields) const {
  // A tenant's own Content-Length would put its bytes into the next response on a shared connection.
  std::ranges::copy_if(replacing_, std::back_inserter(fields),
                       [](const auto& field) { return !field.second.empty() && !http::is_framing(field.first); });
  fields.insert(fields.end(), added_.begin(), added_.end());
}

}  // namespace fairlead::policy
