#include "policy/response_edits.h"

#include "net/ascii.h"

namespace fairlead::policy {
namespace {

bool origin_matches(std::string_view pattern, std::string_view origin, bool any_depth) {
  const size_t star = pattern.find(any_depth ? "*" : "*.");
  if (star == std::string_view::npos) return net::equals_nocase(pattern, origin);
  const std::string_view end = pattern.substr(star + 1);
  if (origin.size() <= star + end.size()) return false;
  const std::string_view label = origin.substr(star, origin.size() - star - end.size());
  return net::starts_with_nocase(origin, pattern.substr(0, star)) &&
         net::equals_nocase(origin.substr(star + label.size()), end) && std::ranges::all_of(label, [=](char c) {
           return net::is_alphanumeric(c) || c == '-' || (any_depth && c == '.');
         });
}

std::string_view without_dot(std::string_view domain) { return domain.substr(domain.starts_with('.') ? 1 : 0); }

}  // namespace

void edit_fields(http::Head& head, const std::vector<FieldEdit>& edits) {
  for (const auto& [action, name, value] : edits) {
    // A backend may read any spelling as the field that the route vouches for.
    if (action != FieldEdit::Action::add) head.status == 0 ? head.erase_every_spelling(name) : head.erase(name);
    if (action == FieldEdit::Action::remove) continue;
    const auto last = std::find_if(head.fields.rbegin(), head.fields.rend(), [&wanted = name](const auto& field) {
      return net::equals_nocase(field.name, wanted);
    });
    if (last == head.fields.rend() || net::equals_nocase(name, "set-cookie")) {
      head.add(head.arena.keep(name), value, http::recognise(name));
    } else {
      last->value =
          head.arena.keep(std::string(last->value) + (last->known == http::Known::cookie ? "; " : ",") + value);
    }
  }
}

void ResponseEdits::prepare(const Policy& policy, const Facts& facts) {
  field_edits_ = &policy.response_edits;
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
  if (cors.follows_fetch) return prepare_fetch_cors(cors, request);
  const bool any = std::ranges::find(cors.origins, "*") != cors.origins.end();
  const std::string_view origin = request.find("origin").value_or("");
  if (!any) added_.emplace_back("Vary", "Origin");
  if (!any &&
      std::ranges::none_of(cors.origins, [&](const auto& pattern) { return origin_matches(pattern, origin, false); })) {
    return;
  }
  preflight_ = request.method == "OPTIONS";
  add("Access-Control-Allow-Origin", any ? "*" : origin);
  add("Access-Control-Allow-Credentials", cors.credentials ? "true" : "");
  add("Access-Control-Allow-Methods", cors.methods);
  add("Access-Control-Allow-Headers", cors.headers);
  add("Access-Control-Expose-Headers", cors.exposed_headers);
  add("Access-Control-Max-Age", cors.max_age);
}

void ResponseEdits::prepare_fetch_cors(const Cors& cors, const http::Head& request) {
  const std::string_view origin = request.find("origin").value_or("");
  const std::string_view method = request.find("access-control-request-method").value_or("");
  preflight_ = request.method == "OPTIONS" && !origin.empty() && !method.empty();
  add("Vary", preflight_ ? "Origin, Access-Control-Request-Method, Access-Control-Request-Headers" : "Origin");
  const auto allows = [&](const std::string& each) { return each == "*" || origin_matches(each, origin, true); };
  if (origin.empty() || std::ranges::none_of(cors.origins, allows)) return;
  add("Access-Control-Allow-Origin", origin);
  add("Access-Control-Allow-Credentials", cors.credentials ? "true" : "");
  add("Access-Control-Expose-Headers", cors.exposed_headers);
  if (!preflight_) return;
  add("Access-Control-Allow-Methods", cors.methods == "*" ? method : cors.methods);
  add("Access-Control-Allow-Headers",
      cors.headers == "*" ? request.find("access-control-request-headers").value_or("") : cors.headers);
  add("Access-Control-Max-Age", cors.max_age);
}

void ResponseEdits::add(const char* name, std::string_view value) {
  if (!value.empty()) added_.emplace_back(name, value);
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
  append_own(fields);
  response.add_all(fields);
  edit_fields(response, *field_edits_);
}

void ResponseEdits::append_to(FieldList& fields) const {
  append_own(fields);
  if (!field_edits_ || field_edits_->empty()) return;
  http::Head edited;
  edited.add_all(std::exchange(fields, {}));
  edit_fields(edited, *field_edits_);
  for (const http::Field& field : edited.fields) fields.emplace_back(field.name, field.value);
}

void ResponseEdits::append_own(FieldList& fields) const {
  // A tenant's own Content-Length would put its bytes into the next response on a shared connection.
  std::ranges::copy_if(replacing_, std::back_inserter(fields),
                       [](const auto& field) { return !field.second.empty() && !http::is_framing(field.first); });
  fields.insert(fields.end(), added_.begin(), added_.end());
}

}  // namespace fairlead::policy
