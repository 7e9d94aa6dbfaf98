#include "ingress/overlap.h"

#include <stdexcept>

namespace fairlead::ingress {
namespace {

using Match = proxy::Route::Match;

// Whether a pattern means the same inside another: it has no references, verbs, quoting or options.
bool is_self_contained(std::string_view pattern) {
  for (; pattern.size() > 1; pattern.remove_prefix(1)) {
    if (pattern[0] == '\\' && std::string_view("123456789gkQ").find(pattern[1]) != std::string_view::npos) return false;
    if (pattern.starts_with("(*")) return false;
    if (pattern.starts_with("(?") && pattern.find_first_of(":=!") != 2) return false;
  }
  return true;
}

std::string pattern_of(const proxy::Route& route) {
  if (route.match == Match::regex) return route.path;
  std::string pattern = "(?-i)";
  for (const char c : route.path) {
    if (!net::is_alphanumeric(c)) pattern += '\\';
    pattern += c;
  }
  if (route.match == Match::text) return pattern;
  return pattern + (route.match == Match::exact ? "\\z" : "(?:/|\\z)");
}

}  // namespace

proxy::RoutePointer close_route(const proxy::Route& route, const std::string& why) {
  auto policy = std::make_shared<policy::Policy>();
  policy->closed = why;
  return std::make_shared<proxy::Route>(proxy::Route{.name = route.name,
                                                     .path = route.path,
                                                     .match = route.match,
                                                     .is_protected = route.is_protected,
                                                     .created = route.created,
                                                     .regex = route.regex,
                                                     .policy = std::move(policy)});
}

proxy::RoutePointer close_overlap(const proxy::Route& route, const proxy::Route& other, const std::string& why) {
  if (!route.regex && !other.regex) return nullptr;
  if ((route.regex && !is_self_contained(route.path)) || (other.regex && !is_self_contained(other.path)))
    return nullptr;
  proxy::Route both{.name = route.name,
                    .path = "(?=" + pattern_of(route) + ")(?:" + pattern_of(other) + ")",
                    .match = Match::regex,
                    .is_protected = route.is_protected,
                    .created = route.created};
  try {
    both.regex = std::make_shared<policy::Regex>(both.path, policy::Regex::Use::path);
  } catch (const std::invalid_argument&) {
    return nullptr;
  }
  return close_route(both, why);
}

}  // namespace fairlead::ingress
