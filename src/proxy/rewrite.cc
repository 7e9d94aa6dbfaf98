#include "proxy/rewrite.h"

#include "http/escapes.h"
#include "http/path.h"
#include "proxy/forwarding.h"

namespace fairlead::proxy {
namespace {

std::string replace_prefix(const Route& route, std::string_view replacement, std::string_view path) {
  const std::string_view rest = http::raw_part(path, route.path.size(), std::string_view::npos);
  if (rest.starts_with('/') && replacement.ends_with('/')) replacement.remove_suffix(1);
  std::string result(replacement);
  if (route.path.ends_with('/') && !rest.empty() && !result.ends_with('/')) result += '/';
  return http::make_target(result.append(rest));
}

}  // namespace

void set_path(http::Head& request, std::string path) {
  request.target = request.arena.keep(path.append(request.query()));
}

void capture_groups(const Route& route, std::string_view decoded, policy::Facts& facts) {
  route.regex->match(decoded, &facts.groups);
  if (decoded.data() == facts.path.data()) return;  // it had no escapes
  for (std::string_view& group : facts.groups) {
    const auto begin = static_cast<size_t>(group.data() - decoded.data());
    group = group.empty() ? "" : http::raw_part(facts.path, begin, begin + group.size());
  }
}

bool rewrite(const Route& route, const policy::Facts& facts, http::Head& request) {
  if (route.policy && route.policy->rewrite) {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
    request.target = request.arena.keep(http::make_target(route.policy->rewrite->expand_with_query(facts)));
  } else if (const Rule* rule = Rule::of(route); rule && rule->whole_path) {
    set_path(request, *rule->whole_path);
  } else if (route.replacement) {
    set_path(request, replace_prefix(route, *route.replacement, facts.path));
    if (route.match == Route::Match::segments) return true;
  } else {
    return true;
  }
  const std::string_view path = request.path();
  return http::is_plain_path(path) || std::ranges::all_of(http::readings_of(path), [](const http::Reading& reading) {
           return reading.shallowest == http::Reading::kNeverClimbs;
         });
}

void tell_of_rewrite(const Route& route, const policy::Facts& facts, http::Head& request) {
  if (route.policy && route.policy->forwarded_prefix) {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
    add_forwarded_prefix(request, http::percent_decode(route.policy->forwarded_prefix->expand(facts)));
  } else if (route.replacement && !route.path.empty()) {
    add_forwarded_prefix(request, route.path);
  }
  if (route.policy && route.policy->tell_replaced_path) {
    request.erase_every_spelling("X-Replaced-Path");
    request.add("X-Replaced-Path", facts.path);
  }
}

}  // namespace fairlead::proxy
