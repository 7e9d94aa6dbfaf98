// No spelling of a path reaches a backend outside the route that was judged, however that backend reads paths.
#include "http/http1_reader.h"
#include "proxy/route_table.h"
#include "support/servers.h"
#include "support/target.h"

namespace fairlead::fuzz {
namespace {

using Match = proxy::Route::Match;

// In order of precedence. One with a `folder` rewrites paths into it.
struct PathRule {
  Match match;
  std::string_view path;
  std::string_view folder{};
  std::string_view rewrite{};
};

constexpr PathRule kPathRules[] = {
    {Match::exact, "/a/key"},
    {Match::segments, "/a/admin"},
    {Match::segments, "/a"},
    {Match::text, "/text"},
    {Match::segments, "/p/q", "/in/q"},
    {Match::segments, "/p", "/in/p"},
    {Match::text, "/t", "/in/t", "/in/t/"},
    {Match::regex, "/r(/|$)(.*)", "/in/r", "/in/r/$2"},
    {Match::regex, "/s(.*)", "/in/s", "/in/s/$1"},
    {Match::regex, "/u/([^/]*)-([^/]*)", "/in/u", "/in/u/$1$2/x"},
    {Match::segments, ""},
};

proxy::RouteTable path_routes() {
  std::vector<proxy::RoutePointer> routes;
  for (const PathRule& rule : kPathRules) {
    proxy::Route route{.name = std::to_string(routes.size()), .path = std::string(rule.path), .match = rule.match};
    if (rule.match == Match::regex) {
      route.regex = std::make_shared<policy::Regex>(rule.path, policy::Regex::Use::path);
      auto policy = std::make_shared<policy::Policy>();
      policy->rewrite.emplace(std::string(rule.rewrite));
      route.policy = std::move(policy);
    } else if (!rule.folder.empty()) {
      route.replacement = std::make_shared<std::string>(rule.rewrite.empty() ? rule.folder : rule.rewrite);
    }
    routes.push_back(std::make_shared<proxy::Route>(std::move(route)));
  }
  proxy::RouteTable table;
  table.hosts[""] = std::make_shared<proxy::VirtualHost>(std::move(routes));
  return table;
}

// Among the rules that pass paths on as they are, and so share one backend's files.
const PathRule* rule_that_guards(std::string_view served) {
  return std::ranges::find_if(kPathRules, [served](const PathRule& rule) {
    return rule.folder.empty() && (rule.match == Match::exact  ? served == rule.path
                                   : rule.match == Match::text ? served.starts_with(rule.path)
                                                               : is_under(served, rule.path));
  });
}

bool read_request_for(std::string_view target, http::Head& request) {
  const std::string text = std::string("GET ").append(target).append(" HTTP/1.1\r\nHost: a\r\n\r\n");
  std::string_view rest = text;
  return http::HeadReader().read(rest, http::Validator::Part::request, request).complete && request.target == target;
}

void fuzz_path(std::string_view input) {
  static const proxy::RouteTable table = path_routes();
  http::Head request;
  if (!read_request_for(input, request)) return;
  const std::string query(request.query());
  policy::Facts facts{&request};
  const proxy::RouteTable::Match match = table.route(request, facts);
  if (!match.route) {
    const bool unusual = input.find_first_of("%\\;.") != std::string_view::npos;
    return require(match.fault && unusual, "only an unusual path is refused");
  }

  http::Head again;
  require(read_request_for(request.target, again), "the target parses again", request.target);
  require_equal(request.query(), query, "the query is untouched");
  const PathRule& rule = kPathRules[std::stoul(match.route->name)];
  for (const std::string& served : paths_served_for(request.target)) {
    require(rule.folder.empty() ? rule_that_guards(served) == &rule : is_under(served, rule.folder),
            "a backend serves only what the route has", std::string(request.target) + " is read as " + served);
  }
  if (rule.folder.empty() && !input.contains('.') && !net::to_lower(input).contains("%2e")) {
    require_equal(request.target, input, "a path with no dots is passed on byte for byte");
  }
}

const Target kPath("path", fuzz_path);

}  // namespace
}  // namespace fairlead::fuzz
