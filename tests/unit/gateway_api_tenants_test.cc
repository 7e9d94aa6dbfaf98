#include "gateway_world.h"

namespace fairlead::gateway_api {
namespace {

TEST_F(GatewayApi, ALaterGatewayTakesNoNameThatItsNamespaceCouldNotRoute) {
  add_gateway("a/edge", "{name: http, port: 80, protocol: HTTP}");
  add_route("a/owner", "");
  add_route("b/guest", "", "", 0, Kind::http_route, "name: later");
  for (const std::string hostname : {"", ", hostname: app.test"}) {
    add_gateway("b/later", "{name: http, port: 80, protocol: HTTP" + hostname + "}", 1);
    EXPECT_EQ(taker("/"), "owner");
    EXPECT_THAT(status(Kind::gateway, "b/later"), says("Conflicted=True"));
  }
  add_gateway("a/edge", "{name: http, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}}");
  EXPECT_EQ(taker("/"), "guest");
}

TEST_F(GatewayApi, AHostSharedWithAnIngress) {
  add({.name = "a/ingress", .path = "/both", .created = 5});
  add_route("b/route", "", "app.test", 6);
  EXPECT_EQ(taker("/both"), "ingress");
  EXPECT_EQ(taker("/rest"), "route");
  add_route("b/route", "", "'*.test'", 4);
  EXPECT_EQ(taker("/both"), "ingress");
  add_route("b/route", "", "app.test", 4);
  EXPECT_EQ(taker("/both"), "route");
  add({.name = "a/ingress", .path = "/both", .annotations = {{"whitelist-source-range", "10.0.0.0/8"}}, .created = 5});
  EXPECT_EQ(taker("/both"), "closed");
}

TEST_F(GatewayApi, ARouteTakesNothingFromUnderTheProtectionOfAnEarlierNamespace) {
  const std::map<std::string, std::string> guarded{{"whitelist-source-range", "10.0.0.0/8"}};
  add_route("b/route", "matches: [{path: {value: /admin}}]", "app.test", 2);
  add({.name = "a/root", .annotations = guarded, .created = 3});
  EXPECT_EQ(taker("/admin"), "route");
  add({.name = "a/first", .path = "/first", .created = 1});
  EXPECT_EQ(taker("/admin"), "root");
  add({.name = "a/first", .path = "/admin", .annotations = guarded, .created = 1});
  add({.name = "a/inner", .path = "/admin/inner", .created = 3});
  EXPECT_EQ(taker("/admin/inner"), "inner");
}

TEST_F(GatewayApi, ALaterIngressTakesNoHostFromARoute) {
  add_gateway(
      "a/edge",
      "{name: http, port: 80, protocol: HTTP}, {name: tls, port: 443, protocol: TLS, tls: {mode: Passthrough}}");
  add_route("a/route", "", "app.test, www.app.test", 1);
  add_route("a/relay", "", "app.test, www.app.test", 1, Kind::tls_route);
  const std::pair<std::string, std::string> guard{"whitelist-source-range", "10.0.0.0/8"};
  add({.name = "b/all",
       .path = "/(.*)",
       .annotations = {guard, {"use-regex", "true"}, {"from-to-www-redirect", "true"}},
       .created = 2});
  EXPECT_EQ(taker("/x"), "route");
  EXPECT_EQ(taker("www.app.test/x"), "route");
  EXPECT_TRUE(both().greet("www.app.test", 0).relay);
  // Two that dispute a path between them.
  add({.name = "b/all", .path = "/x/y", .created = 2});
  add({.name = "c/guard", .path = "/x", .annotations = {guard}, .created = 3});
  EXPECT_TRUE(both().greet("app.test", 0).relay);
}

TEST_F(GatewayApi, APatternThatGivesUpDecidesOnlyForItsOlderSide) {
  const std::string costly = "/(?:|){40}(?!)";
  add_route("a/route", "", "app.test", 1);
  add({.name = "b/costly", .path = costly, .annotations = {{"use-regex", "true"}}, .created = 2});
  EXPECT_EQ(taker("/x"), "route");
  add({.name = "b/guard", .path = "/zzz", .annotations = {{"whitelist-source-range", "10.0.0.0/8"}}, .created = 2});
  EXPECT_EQ(taker("/x"), "route");
  add_route("a/route", "", "app.test", 3);
  EXPECT_EQ(taker("/x"), "none");
  add({.name = "b/costly", .created = 2});
  add_route("a/route", "matches: [{path: {type: RegularExpression, value: '" + costly + "'}}]", "app.test", 1);
  EXPECT_EQ(taker("/x"), "none");
  add_route("a/route", "matches: [{path: {type: RegularExpression, value: '" + costly + "'}}]", "app.test", 3);
  EXPECT_EQ(taker("/x"), "costly");
}

TEST_F(GatewayApi, AProtectedWildcardKeepsItsNamesFromLaterRoutesOfOtherNamespaces) {
  const std::string all = "allowedRoutes: {namespaces: {from: All}}";
  add_gateway("a/edge", "{name: http, port: 80, protocol: HTTP, " + all +
                            "}, {name: tls, port: 443, protocol: TLS, tls: {mode: Passthrough}, " + all + "}");
  const auto route_wins = [&](const std::string& ns, uint32_t created) {
    add_route(ns + "/route", "", "app.test", created);
    add_route(ns + "/relay", "", "app.test", created, Kind::tls_route);
    const bool wins = taker("/x") == "route";
    EXPECT_EQ(both().greet("app.test", 0).relay != nullptr, wins);
    store.erase(Kind::http_route, ingress::key_of(ns + "/route"));
    store.erase(Kind::tls_route, ingress::key_of(ns + "/relay"));
    return wins;
  };
  add({.name = "a/wild", .created = 2, .host = "*.test"});
  EXPECT_TRUE(route_wins("b", 3));
  add({.name = "a/wild", .annotations = {{"whitelist-source-range", "10.0.0.0/8"}}, .created = 2, .host = "*.test"});
  EXPECT_FALSE(route_wins("b", 3));
  EXPECT_TRUE(route_wins("b", 1));
  EXPECT_TRUE(route_wins("a", 3));
  add_route("b/route", "matches: [{path: {type: RegularExpression, value: '/(?:|){40}(?!)'}}]", "app.test", 3);
  EXPECT_EQ(taker("/x"), "wild");
}

TEST_F(GatewayApi, AProtectedWildcardKeepsTheHandshakesOfItsNames) {
  add_gateway("a/edge",
              "{name: any, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: edge}]}, allowedRoutes: "
              "{namespaces: {from: All}}}");
  add_secret("a/edge", ingress::testing::key_pair("app.x.test"));
  add_secret("a/wild", ingress::testing::key_pair("*.x.test"));
  add({.name = "a/wild",
       .annotations = {{"auth-tls-secret", "a/wild"}},
       .created = 1,
       .host = "*.x.test",
       .tls_secret = "wild"});
  add_route("b/route", "", "app.x.test", 2);
  const proxy::RouteTable table = both();
  EXPECT_TRUE(table.greet("app.x.test", 0).offer->client_authorities);
  store.erase(Kind::http_route, ingress::key_of("b/route"));
  add_gateway("a/edge",
              "{name: one, port: 443, protocol: HTTPS, hostname: app.x.test, tls: {certificateRefs: [{name: edge}]}}",
              2);
  EXPECT_TRUE(both().greet("app.x.test", 0).offer->client_authorities);
  add({.name = "a/wild",
       .annotations = {{"whitelist-source-range", "10.0.0.0/8"}},
       .created = 1,
       .host = "*.x.test",
       .tls_secret = "wild"});
  EXPECT_THAT(both().greet("app.x.test", 0).offer->certificate->dns_names(), ::testing::ElementsAre("app.x.test"));
}

TEST_F(GatewayApi, AGatewayThatIsNotAcceptedTakesNoNameFromAnOlderOne) {
  add_route("a/route", "", "app.test");
  put(Kind::gateway, "b/later",
      "gatewayClassName: fairlead, infrastructure: {parametersRef: {group: x, kind: Y, name: z}}, "
      "listeners: [{name: http, port: 80, protocol: HTTP, hostname: app.test}]",
      1);
  EXPECT_THAT(status(Kind::gateway, "b/later"), says("Accepted=False"));
  EXPECT_EQ(taker("/"), "route");
}

TEST_F(GatewayApi, AnOlderListenerWhoseCertificateLacksTheNameYieldsToTheIngresss) {
  add_gateway("a/edge", "{name: any, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: tls}]}}");
  add_secret("a/tls", ingress::testing::key_pair("edge.test"));
  add_secret("b/tls", ingress::testing::key_pair("app.test"));
  add_route("a/route", "", "app.test", 1);
  add({.name = "b/secure", .created = 2, .tls_secret = "tls"});
  const proxy::RouteTable table = both();
  EXPECT_THAT(table.greet("app.test", 0).offer->certificate->dns_names(), ::testing::ElementsAre("app.test"));
}

TEST_F(GatewayApi, AGrantThatIsEditedLetsInOnlyItsNewNamespaces) {
  put(Kind::http_route, "a/web",
      "parentRefs: [{name: edge}], rules: [{backendRefs: [{namespace: b, name: app, port: 80}]}]");
  for (const std::string guest : {"c", "a", "c", "a"}) {
    put(Kind::reference_grant, "b/grant",
        "from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: " + guest + "}], to: [{kind: Service}]");
    EXPECT_EQ(taker("/"), guest == "a" ? "web" : "closed");
  }
}

TEST_F(GatewayApi, TheCommonDefaultBackendTakesOnlyWhatRoutesLeave) {
  options.default_backend_service = "a/app";
  add({.name = "a/ingress", .path = "/own"});
  add_route("b/route", "matches: [{path: {value: /route}}]", "'*.test'", 1);
  EXPECT_EQ(taker("/route"), "route");
  EXPECT_EQ(taker("/own"), "ingress");
  EXPECT_EQ(taker("/rest"), "app");
}

TEST_F(GatewayApi, TheSideThatHasACertificateForASharedNameShowsIt) {
  add_gateway("a/edge",
              "{name: any, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: tls}]}}, {name: bare, port: 443, "
              "protocol: HTTPS, hostname: own.test, tls: {certificateRefs: [{name: absent}]}}",
              2);
  add_secret("a/tls", ingress::testing::key_pair("app.test"));
  add_secret("b/tls", ingress::testing::key_pair("own.test"));
  add({.name = "b/plain", .created = 1, .host = ""});
  add({.name = "b/secure", .created = 3, .host = "own.test", .tls_secret = "tls"});
  const proxy::RouteTable table = both();
  for (const char* name : {"app.test", "own.test"}) {
    const net::TlsOffer* offer = table.greet(name, 0).offer;
    ASSERT_TRUE(offer) << name;
    EXPECT_THAT(offer->certificate->dns_names(), ::testing::ElementsAre(name));
  }
  EXPECT_FALSE(table.greet("uncovered.test", 0).offer);
}

TEST_F(GatewayApi, TheLastGoodCertificateDoesNotOutlastItsGrant) {
  const auto refer_to = [&](const std::string& secrets) {
    add_gateway("a/edge", "{name: https, port: 443, protocol: HTTPS, tls: {certificateRefs: [" + secrets + "]}}");
  };
  add_secret("b/tls", ingress::testing::key_pair("app.test"));
  add_secret("a/bad", {{"tls.crt", "bad"}, {"tls.key", "bad"}});
  for (const char* later : {"{name: bad}", "{name: tls, namespace: b}, {name: bad}"}) {
    put(Kind::reference_grant, "b/grant",
        "from: [{group: gateway.networking.k8s.io, kind: Gateway, namespace: a}], to: [{kind: Secret}]");
    refer_to("{name: tls, namespace: b}");
    EXPECT_TRUE(both().greet("app.test", 0).offer);
    refer_to(later);
    EXPECT_TRUE(both().greet("app.test", 0).offer);
    store.erase(Kind::reference_grant, ingress::key_of("b/grant"));
    EXPECT_FALSE(both().greet("app.test", 0).offer) << later;
  }
}

TEST_F(GatewayApi, AnEmptySectionNameIsTheWholeGateway) {
  add_route("a/web", "", "", 0, Kind::http_route, "name: edge, sectionName: ''");
  EXPECT_EQ(taker("/"), "web");
}

TEST_F(GatewayApi, ALaterTlsRouteTakesNoHostFromAnIngress) {
  add({.name = "a/ingress", .created = 5});
  add_gateway("a/edge", "{name: tls, port: 443, protocol: TLS, tls: {mode: Passthrough}}");
  add_route("a/relay", "", "app.test, free.test", 6, Kind::tls_route);
  EXPECT_FALSE(both().greet("app.test", 0).relay);
  EXPECT_TRUE(both().greet("free.test", 0).relay);
}

}  // namespace
}  // namespace fairlead::gateway_api
