#include "gateway_api/matches.h"

#include <format>
#include <set>

#include "gateway_api/filters.h"
#include "http/path.h"
#include "http/validator.h"

namespace fairlead::gateway_api {
namespace {

using proxy::Route;
using proxy::Rule;

// Puts one more criterion after those that `rank` has.
void then_by(uint32_t& rank, size_t value, unsigned bits) {
  rank = rank << bits | static_cast<uint32_t>(std::min<size_t>(value, (1U << bits) - 1));
}

std::shared_ptr<const policy::Regex> compile(const std::string& pattern, ingress::Pool& pool) {
  try {
    return pool.share<policy::Regex>(ingress::Recipe(pattern, policy::Regex::Use::whole, "gateway"), [&] {
      return std::make_shared<policy::Regex>(pattern, policy::Regex::Use::whole);
    });
  } catch (const std::invalid_argument& error) {
    unsupported(error.what());
  }
}

bool is_pattern(const Node& node) {
  const std::string& type = node["type"].text;
  if (type != "Exact" && type != "RegularExpression")
    unsupported(std::format("the type of match {} is not supported", type));
  return type != "Exact";
}

void set_pattern(Rule& rule, const std::string& pattern, ingress::Pool& pool) {
  rule.match = Route::Match::regex;
  rule.path = pattern;
  rule.regex = compile(pattern, pool);
}

void read_path(const Node& path, ingress::Pool& pool, Match& match) {
  Rule& rule = match.rule;
  match.label = path.is_null() ? "/" : path["value"].text;
  const bool is_prefix = path.is_null() || path["type"].text == "PathPrefix";
  if (!is_prefix && is_pattern(path)) {
    set_pattern(rule, match.label, pool);
    match.rank = 1;
  } else {
    if (!match.label.starts_with('/')) unsupported("a path must begin with /");
    rule.path = http::readings_of(match.label)[0].path;
    if (is_prefix && rule.path.ends_with('/')) rule.path.pop_back();
    if (!is_prefix) rule.match = Route::Match::exact;
    match.rank = is_prefix ? 0 : 2;
  }
  then_by(match.rank, rule.path.size(), 13);
}

// Fit to stand inside a longer pattern.
std::string pattern_for(std::string_view name, bool is_regex) {
  if (name.empty()) return "[^/]+";
  if (!is_regex) return std::format("\\Q{}\\E", name);
  // Anchors are to mean the ends of the name, not of the path.
  std::string pattern = "(?:";
  size_t set_from = std::string_view::npos;  // inside brackets, the first place where `]` closes them
  for (size_t at = 0, size = 1; at < name.size(); at += size) {
    const std::string_view rest = name.substr(at);
    const bool in_set = set_from != std::string_view::npos;
    const auto through = [&](std::string_view end) { return std::min(rest.find(end, 2), rest.size()) + end.size(); };
    size = rest.starts_with("\\Q")                 ? through("\\E")
           : net::starts_with_nocase(rest, "\\p{") ? through("}")
           : in_set && rest.starts_with("[:")      ? through(":]")
           : !in_set && rest.starts_with("(?^")    ? 3
           : rest[0] == '\\'                       ? 2
                                                   : 1;
    const std::string_view token = rest.substr(0, size);
    if (!in_set && token == "[") set_from = at + (rest.starts_with("[^") ? 3 : 2);
    if (token == "]" && at >= set_from) set_from = std::string_view::npos;
    pattern += in_set                           ? token
               : token == "^" || token == "\\A" ? "(?<=/)"
               : token == "$" || token == "\\z" ? "(?![^/])"
                                                : token;
  }
  return pattern + ')';
}

void read_call(const Node& call, ingress::Pool& pool, Match& match) {
  Rule& rule = match.rule;
  const std::string& service = call["service"].text;
  const std::string& method = call["method"].text;
  const bool is_regex = !call.is_null() && is_pattern(call);
  match.label = std::format("/{}/{}", service.empty() ? "*" : service, method.empty() ? "*" : method);
  if (is_regex || (service.empty() && !method.empty())) {
    set_pattern(rule, std::format("/{}/{}", pattern_for(service, is_regex), pattern_for(method, is_regex)), pool);
  } else if (!method.empty()) {
    rule.match = Route::Match::exact;
    rule.path = match.label;
  } else if (!service.empty()) {
    rule.path = '/' + service;
  }
  then_by(match.rank, service.size(), 11);
  then_by(match.rank, method.size(), 11);
}

void add_conditions(const Node& list, bool of_headers, ingress::Pool& pool, Match& match) {
  std::vector<Rule::Condition>& conditions = of_headers ? match.rule.fields : match.rule.parameters;
  for (const Node& each : list.children) {
    const std::string name = of_headers ? net::to_lower(each["name"].text) : each["name"].text;
    if (!http::is_token(name)) unsupported("a match needs the name of a header or parameter");
    if (std::ranges::contains(conditions, name, &Rule::Condition::name)) continue;
    conditions.push_back({name, each["value"].text, is_pattern(each) ? compile(each["value"].text, pool) : nullptr});
    // Not the value, which may be a secret.
    match.label += (of_headers ? " +" : " ?") + name;
  }
  then_by(match.rank, conditions.size(), 7);
}

}  // namespace

Match read_match(Kind kind, const Node& node, ingress::Pool& pool) {
  Match match;
  if (kind == Kind::grpc_route) {
    read_call(node["method"], pool, match);
  } else {
    read_path(node["path"], pool, match);
    match.rule.method = node["method"].text;
    if (!std::ranges::all_of(match.rule.method, [](char c) { return c >= 'A' && c <= 'Z'; }))
      unsupported("a method is written in capitals");
    if (!match.rule.method.empty()) match.label.insert(0, match.rule.method + ' ');
    then_by(match.rank, match.rule.method.size(), 1);
  }
  add_conditions(node["headers"], true, pool, match);
  if (kind == Kind::http_route) add_conditions(node["queryParams"], false, pool, match);
  return match;
}

}  // namespace fairlead::gateway_api
