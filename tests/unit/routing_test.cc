#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <filesystem>

#include "http/escapes.h"
#include "proxy/flag_routes.h"

namespace fairlead::proxy {
namespace {

RouteTable table_of(const std::vector<std::string>& rules) {
  return routes_from_flags(rules, [] { return nullptr; });
}

// The route's name and the target that its backend sees.
std::string route(const RouteTable& table, std::string_view target, std::string_view host = "any.test") {
  http::Head request;
  request.authority = host;
  request.target = target;
  policy::Facts facts{&request, host, target};
  const RouteTable::Match match = table.route(request, facts);
  if (!match.route) return match.fault ? "400" : "404";
  return match.route->name + " " + std::string(request.target);
}

TEST(Routes, ReplaceWholeSegmentsOnly) {
  const RouteTable table = table_of({"/k8s=http://b", "/app/=http://b/v1/", "/same=http://b/same"});
  EXPECT_EQ(route(table, "/k8s/api/%2f?a=/../b"), "/k8s /api/%2f?a=/../b");
  EXPECT_EQ(route(table, "/k8s?a"), "/k8s /?a");
  EXPECT_EQ(route(table, "/k8sx"), "404");
  EXPECT_EQ(route(table, "/app"), "/app /v1/");
  EXPECT_EQ(route(table, "//%61pp//x/"), "/app /v1//x/");
  EXPECT_EQ(route(table, "//s%61me"), "/same //s%61me");
}

TEST(Routes, FallFromHostToWildcardToAny) {
  const RouteTable table = table_of({"a.test/x=http://b/x", "*.test/y=http://b/y", "http://b"});
  EXPECT_EQ(route(table, "/x", "A.test:443"), "a.test/x /x");
  EXPECT_EQ(route(table, "/y", "a.test"), "*.test/y /y");
  EXPECT_EQ(route(table, "/x", "b.test"), "/ /x");
}

TEST(Routes, RefuseWhatCouldLeaveItsRoute) {
  const RouteTable table = table_of({"/admin=http://a/admin", "http://b/public"});
  for (const char* path : {"/admin%2fx", "/x/..%2Fadmin", "/x/..;/admin", "/admin;a", "/admin\\x", "/..%2fsecret",
                           "/..%5csecret", "/admin/..%2fadmin", "/a%00"}) {
    EXPECT_EQ(route(table, path), "400") << path;
  }
  EXPECT_EQ(route(table, "/x/%2e%2E/admin/."), "/admin /admin/");
  EXPECT_EQ(route(table, "/a/b%2Fc;d/%252e%252e"), "/ /public/a/b%2Fc;d/%252e%252e");
}

TEST(Routes, NoSpellingEscapesTheBackendsFolder) {
  const RouteTable table = table_of({"/pub=http://b/files/pub"});
  EXPECT_TRUE(rc::check([&] {
    const auto piece = rc::gen::element<std::string>("/", "/", "..", ".", "%2e", "%2F", "%5c", "\\", ";", "pub", "x");
    std::string path = "/pub/";
    for (const std::string& each : *rc::gen::resize(10, rc::gen::container<std::vector<std::string>>(piece)))
      path += each;
    const std::string outcome = route(table, path);
    if (!outcome.starts_with("/pub ")) return;
    // The most lenient of backends, modelled apart from the code under test.
    std::string seen = http::percent_decode(outcome.substr(5));
    std::ranges::replace(seen, '\\', '/');
    RC_ASSERT((std::filesystem::path(seen + "/").lexically_normal().string().starts_with("/files/pub/")));
  }));
}

TEST(Routes, IndexFindsWhatAScanFinds) {
  EXPECT_TRUE(rc::check([] {
    const auto text_of = [](const auto& pieces) {
      std::string text = "/";
      for (const std::string& each : *rc::gen::resize(4, rc::gen::container<std::vector<std::string>>(pieces)))
        text += each;
      return text;
    };
    std::vector<RoutePointer> routes;
    while (routes.size() < 12) {
      Route made{.name = "", .path = "", .match = static_cast<Route::Match>(*rc::gen::inRange(0, 4))};
      if (made.match == Route::Match::regex) {
        made.path =
            text_of(rc::gen::element<std::string>("a", "B", "/", "a?", "b*", "(/|$)", "|/b", "[ab]", "\\w", "a{0}"));
        made.regex = std::make_shared<policy::Regex>(made.path, policy::Regex::Use::path);
      } else {
        made.path = text_of(rc::gen::element<std::string>("a", "b", "/a"));
      }
      routes.push_back(std::make_shared<Route>(made));
    }
    const std::string path = text_of(rc::gen::element<std::string>("a", "b", "B", "/"));
    const auto first =
        std::ranges::find_if(routes, [&](const auto& each) { return VirtualHost({each}).find(path).route != nullptr; });
    const VirtualHost indexed(routes);
    const RoutePointer* found = indexed.find(path).route;
    RC_ASSERT((found ? found->get() : nullptr) == (first == routes.end() ? nullptr : first->get()));
  }));
}

TEST(Endpoints, IdIsTheStableHashOfTheAddress) {
  for (const char* text : {"10.1.2.3", "fd00::1", "::1"}) {
    const net::Address address = net::Address::parse_ip(text, 80).value_or(net::Address{});
    EXPECT_EQ(client::endpoint_id(address, 7),
              client::stable_hash(std::string(address.ip.begin(), address.ip.end()), 87));
  }
}

TEST(Routes, BadRulesAreRefused) {
  for (const char* rule : {"b:80", "ftp://b", "http://", "http://b:0", "http://b:99999", "http://::1", "http://b/?q",
                           "a:80=http://b", "/a/../b=http://b", "/a/*=http://b", "http://u:p@b"}) {
    EXPECT_THROW(table_of({rule}), std::invalid_argument) << rule;
  }
  EXPECT_THROW(table_of({"/a=http://b", "/a/=http://c"}), std::invalid_argument);
}

}  // namespace
}  // namespace fairlead::proxy
