#include "policy/response_edits.h"

#include <bitset>

#include "net/ascii.h"

namespace fairlead::policy {
namespace {

constexpr std::string_view kStrictTransport = "Strict-Transport-Security";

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

bool allows_any(const Cors& cors) { return std::ranges::contains(cors.origins, std::string_view("*")); }

bool lists_origin(const Cors& cors, std::string_view origin) {
  // Browsers write it in lower case, as lists do, so the quick comparison mostly finds it.
  return (!origin.contains('*') && std::ranges::contains(cors.origins, origin)) ||
         std::ranges::any_of(cors.origins,
                             [&](const std::string& each) { return origin_matches(each, origin, cors.follows_fetch); });
}

// Without a list of the route's, the backend still says what scripts may read.
bool replaces(const Cors& cors, std::string_view name) {
  return net::starts_with_nocase(name, "access-control-") &&
         (cors.follows_fetch || !cors.exposed_headers.empty() ||
          !net::equals_nocase(name, "access-control-expose-headers"));
}

// A number below 1024 that all spellings of a name share, and few other names do.
size_t mark_of(std::string_view name) {
  const auto fold = [name](size_t at) {
    return net::is_alphanumeric(name[at]) ? static_cast<size_t>(name[at] | 0x20) : 0;
  };
  const size_t size = name.size();
  return size < 2 ? 0 : (size * 389 + fold(size / 2) * 131 + fold(size - 2) * 37 + fold(size - 1)) % 1024;
}

std::string_view without_dot(std::string_view domain) { return domain.substr(domain.starts_with('.') ? 1 : 0); }

}  // namespace

void edit_fields(http::Head& head, const std::vector<FieldEdit>& edits) {
  if (edits.empty()) return;
  // Most edits name a field that is not there, and need not search for it.
  std::bitset<1024> marks;
  for (const http::Field& field : head.fields) marks.set(mark_of(field.name));
  for (const auto& [action, name, value] : edits) {
    const size_t mark = mark_of(name);
    const bool may_be_there = marks[mark];
    // A backend may read any spelling as the field that the route vouches for.
    if (may_be_there && action != FieldEdit::Action::add)
      head.status == 0 ? head.erase_every_spelling(name) : head.erase(name);
    if (action == FieldEdit::Action::remove) continue;
    marks.set(mark);
    const auto same = [&wanted = name](const http::Field& field) { return net::equals_nocase(field.name, wanted); };
    const auto last = may_be_there ? std::find_if(head.fields.rbegin(), head.fields.rend(), same) : head.fields.rend();
    if (last == head.fields.rend() || net::equals_nocase(name, "set-cookie")) {
      head.add(head.arena.keep(name), value, http::recognise(name));
    } else {
      last->value =
          head.arena.keep(std::string(last->value) + (last->known == http::Known::cookie ? "; " : ",") + value);
    }
  }
}

void ResponseEdits::prepare(const Facts& facts) {
  strict_transport_ = facts.secure && !policy_.strict_transport_security.empty();
  if (policy_.cors) prepare_cors(*policy_.cors, *facts.request);
  const auto expand = [&](const std::optional<Substitution>& rule, std::optional<Replacement>& replacement) {
    if (rule) replacement = {kept_.keep(rule->from.expand(facts)), kept_.keep(rule->to.expand(facts))};
  };
  expand(policy_.location, location_);
  expand(policy_.cookie_domain, cookie_domain_);
  expand(policy_.cookie_path, cookie_path_);
  for (const auto& [name, value] : policy_.variable_response_fields) add(name, kept_.keep(value.expand(facts)));
}

void ResponseEdits::prepare_cors(const Cors& cors, const http::Head& request) {
  added_.reserve(8);
  if (cors.follows_fetch) return prepare_fetch_cors(cors, request);
  const bool any = allows_any(cors);
  const std::string_view origin = request.find("origin").value_or("");
  if (!any) add("Vary", "Origin");
  if (!any && !lists_origin(cors, origin)) return;
  preflight_ = request.method == "OPTIONS";
  add("Access-Control-Allow-Origin", any ? "*" : kept_.keep(origin));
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
  if (origin.empty() || !(allows_any(cors) || lists_origin(cors, origin))) return;
  add("Access-Control-Allow-Origin", kept_.keep(origin));
  add("Access-Control-Allow-Credentials", cors.credentials ? "true" : "");
  add("Access-Control-Expose-Headers", cors.exposed_headers);
  if (!preflight_) return;
  add("Access-Control-Allow-Methods", cors.methods == "*" ? kept_.keep(method) : cors.methods);
  add("Access-Control-Allow-Headers",
      cors.headers == "*" ? kept_.keep(request.find("access-control-request-headers").value_or("")) : cors.headers);
  add("Access-Control-Max-Age", cors.max_age);
}

void ResponseEdits::add(std::string_view name, std::string_view kept_value) {
  if (!kept_value.empty()) added_.push_back({name, kept_value});
}

void ResponseEdits::edit_cookie(std::string_view cookie, std::string& edited) const {
  edited = net::take_until(cookie, ';');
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
}

void ResponseEdits::substitute(http::Head& response) const {
  std::string edited;
  for (http::Field& field : response.fields) {
    if ((cookie_domain_ || cookie_path_) && net::equals_nocase(field.name, "set-cookie")) {
      edit_cookie(field.value, edited);
      field.value = response.arena.keep(edited);
    }
    const bool refresh = net::equals_nocase(field.name, "refresh");
    if (!location_ || (!refresh && !net::equals_nocase(field.name, "location"))) continue;
    const size_t marker = refresh ? net::to_lower(field.value).find("url=") : std::string::npos;
    const size_t url = marker == std::string::npos ? 0 : marker + 4;
    if (!field.value.substr(url).starts_with(location_->from)) continue;
    field.value = response.arena.keep(edited.assign(field.value).replace(url, location_->from.size(), location_->to));
  }
}

void ResponseEdits::erase_replaced(http::Head& response) const {
  std::erase_if(response.fields, [this](const http::Field& field) {
    const auto is_named = [&field](const auto& own) { return net::equals_nocase(field.name, own.first); };
    return (policy_.cors && replaces(*policy_.cors, field.name)) ||
           (strict_transport_ && net::equals_nocase(field.name, kStrictTransport)) ||
           (std::ranges::any_of(policy_.response_fields, is_named) && !http::is_framing(field.name));
  });
}

void ResponseEdits::add_own(http::Head& response) const {
  for (const auto& [name, value] : policy_.response_fields) {
    // A tenant's own Content-Length would put its bytes into the next response on a shared connection.
    if (!value.empty() && !http::is_framing(name)) response.add(response.arena.keep(name), value);
  }
  if (strict_transport_) response.add(kStrictTransport, policy_.strict_transport_security);
  for (const http::Field& field : added_) response.add(response.arena.keep(field.name), field.value);
  edit_fields(response, policy_.response_edits);
}

bool ResponseEdits::adds_nothing() const {
  return !strict_transport_ && added_.empty() && policy_.response_fields.empty() && policy_.response_edits.empty();
}

void ResponseEdits::apply(http::Head& response) const {
  if (location_ || cookie_domain_ || cookie_path_) substitute(response);
  if (adds_nothing() && !policy_.cors) return;
  erase_replaced(response);
  add_own(response);
}

void ResponseEdits::append_to(FieldList& fields) const {
  if (adds_nothing()) return;
  http::Head edited;
  edited.add_all(std::exchange(fields, {}));
  add_own(edited);
  fields.reserve(edited.fields.size());
  for (const http::Field& field : edited.fields) fields.emplace_back(field.name, field.value);
}

}  // namespace fairlead::policy
