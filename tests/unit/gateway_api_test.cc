#include <format>
#include <random>

#include "gateway_world.h"

namespace fairlead::gateway_api {
namespace {

TEST_F(GatewayApi, MatchesComeInTheSpecifiedOrder) {
  const std::string path = "path: {value: /a}";
  const std::string header = "headers: [{name: H, value: '1'}]";
  // Each is younger and later in the alphabet than those that it must beat.
  const std::vector<std::string> weakest_first{
      "path: {value: /}, method: GET, " + header,
      path,
      path + ", queryParams: [{name: q, value: 'x y'}]",
      path + ", " + header,
      path + ", headers: [{name: h, value: '1'}, {name: i, type: RegularExpression, value: '[0-9],3'}]",
      path + ", method: GET",
      "path: {value: /a/b/}",
      "path: {type: RegularExpression, value: '/a/.'}",
      "path: {type: Exact, value: /a/b}"};
  for (int index = 0; const std::string& match : weakest_first) {
    const std::string name = std::format("r{}", index);
    add_route("a/" + name, "matches: [{" + match + "}]", "", ++index);
    EXPECT_EQ(taker("/a/b?q=x%20y&q=z", "GET", {{"h", "1"}, {"I", "2"}, {"i", "3"}}), name);
  }
  EXPECT_EQ(taker("/a/bc", "POST", {{"h", "2"}}), "r1");
  EXPECT_EQ(taker("/A/b", "POST"), "none");
  EXPECT_EQ(taker("/ab"), "none");
}

TEST_F(GatewayApi, TiesGoToTheOldestThenToTheAlphabet) {
  add_service("a-b/app");
  add_route("a/young", "", "", 2);
  add_route("b/old", "", "", 1);
  EXPECT_EQ(taker("/"), "old");
  add_route("a/earlier", "", "", 1);
  EXPECT_EQ(taker("/"), "earlier");
  add_route("a-b/dash", "", "", 1);
  EXPECT_EQ(taker("/"), "dash");
}

TEST_F(GatewayApi, CloserHostsComeFirstAndWiderOnesTakeTheRest) {
  add_route("a/any", "matches: [{path: {value: /x/y/z}}, {path: {value: /any}}]");
  add_route("a/wide", "matches: [{path: {value: /x/y}}, {path: {value: /wide}}]", "'*.test'");
  add_route("a/exact", "matches: [{path: {value: /x}}]", "App.test");
  EXPECT_EQ(taker("APP.test.:8080/x/y/z"), "exact");
  EXPECT_EQ(taker("/wide"), "wide");
  EXPECT_EQ(taker("/any"), "any");
  EXPECT_EQ(taker("one.two.test/x/y/z"), "wide");
  EXPECT_EQ(taker("test/x/y/z"), "any");
}

TEST_F(GatewayApi, ListenersAreIsolated) {
  add_gateway("a/edge",
              "{name: wide, port: 80, protocol: HTTP, hostname: '*.test'}, {name: own, port: 80, protocol: HTTP, "
              "hostname: app.test}");
  add_route("a/wide", "", "app.test, other.test, elsewhere.example", 0, Kind::http_route,
            "name: edge, sectionName: wide");
  EXPECT_EQ(taker("other.test/"), "wide");
  EXPECT_EQ(taker("app.test/"), "none");
  EXPECT_EQ(taker("elsewhere.example/"), "none");
}

TEST_F(GatewayApi, GrpcPrecedenceAndKindsKeptApart) {
  const auto add_call = [&](const std::string& name, const std::string& method) {
    add_route("a/" + name, "matches: [{method: {" + method + "}}]", "app.test", 1, Kind::grpc_route);
  };
  add_call("a-method", "method: Get");
  add_call("b-service", "service: p.Shop");
  add_call("c-both", "service: p.Shop, method: Put");
  add_call("d-pattern", "type: RegularExpression, service: '^q.*$'");
  EXPECT_EQ(taker("/p.Other/Get"), "a-method");
  EXPECT_EQ(taker("/p.Shop/Get"), "b-service");
  EXPECT_EQ(taker("/p.Shop/Put"), "c-both");
  EXPECT_EQ(taker("/q.Any/Put"), "d-pattern");
  add_route("a/web", "", "app.test", 2);
  EXPECT_EQ(taker("/page"), "none");
  EXPECT_THAT(status(Kind::http_route, "a/web"), says("Accepted=False"));
  add_route("a/web", "", "app.test", 0);
  EXPECT_EQ(taker("/p.Shop/Put"), "web");
  EXPECT_THAT(status(Kind::grpc_route, "a/c-both"), says("Accepted=False"));
  EXPECT_THAT(status(Kind::gateway, "a/edge"), says("routes=1 "));
}

TEST_F(GatewayApi, PrefixesAreReplacedByWholeSegments) {
  for (const auto& [prefix, replacement, path, result] :
       std::vector<std::array<std::string, 4>>{{"/old", "/new", "/old/x?q", "/new/x?q"},
                                               {"/old/", "/new/", "/old/x", "/new/x"},
                                               {"/old", "/new", "/old", "/new"},
                                               {"/old", "/new", "/old/", "/new/"},
                                               {"/old", "", "/old", "/"},
                                               {"/old", "/", "/old/x", "/x"},
                                               {"/", "/new", "/x", "/new/x"}}) {
    add_route("a/web", std::format("matches: [{{path: {{value: {}}}}}], filters: [{{type: URLRewrite, urlRewrite: "
                                   "{{path: {{type: ReplacePrefixMatch, replacePrefixMatch: '{}'}}}}}}]",
                                   prefix, replacement));
    EXPECT_EQ(sent_as(path), result);
  }
}

TEST_F(GatewayApi, RedirectsNameAPortOnlyIfItIsUnusual) {
  options.own_ports = options.plain_ports = {8080};
  for (const auto& [port, settings, location] :
       std::vector<std::array<std::string, 3>>{{"80", "hostname: new.test", "http://new.test/x"},
                                               {"8080", "hostname: new.test", "http://new.test:8080/x"},
                                               {"8080", "scheme: https", "https://app.test/x"},
                                               {"8080", "port: 80", "http://app.test/x"},
                                               {"80", "scheme: https, port: 443", "https://app.test/x"},
                                               {"80", "scheme: https, port: 80", "https://app.test:80/x"},
                                               {"80", "port: 443", "http://app.test:443/x"}}) {
    add_gateway("a/edge", "{name: http, protocol: HTTP, port: " + port + "}");
    add_route("a/web", "filters: [{type: RequestRedirect, requestRedirect: {" + settings + "}}]");
    EXPECT_EQ(sent_as("/x"), location);
  }
}

TEST_F(GatewayApi, WeightsAreKeptAndAnInvalidBackendKeepsItsShare) {
  put(Kind::http_route, "a/web",
      "parentRefs: [{name: edge}], rules: [{backendRefs: [{name: app, port: 80, weight: 3}, {name: gone, port: 80}]}]");
  const proxy::RouteTable table = both();
  int served = 0;
  for (int i = 0; i < 4000; ++i) served += ask(table, "/")->backend != nullptr;
  EXPECT_NEAR(served, 3000, 200);
}

TEST_F(GatewayApi, WhatCannotBeAppliedClosesItsRule) {
  add_route("a/wider", "");
  for (const std::string rule :
       {"filters: [{type: Unknown}]", "filters: [{type: CORS}]", "filters: 7", "timeouts: {request: 1d}",
        "timeouts: {request: 1s, backendRequest: 2s}",
        "filters: [{type: RequestRedirect, requestRedirect: {statusCode: 200}}]",
        "filters: [{type: RequestRedirect, requestRedirect: {}}, {type: URLRewrite, urlRewrite: {}}]",
        "filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplaceFullPath, replaceFullPath: /a/../b}}}]",
        ("filters: [{type: ResponseHeaderModifier, responseHeaderModifier: "
         "{set: [{name: Content-Length, value: '0'}]}}]"),
        R"(filters: [{type: RequestHeaderModifier, requestHeaderModifier: {add: [{name: A, value: "b\r\nC: d"}]}}])"}) {
    add_route("a/web", "matches: [{path: {value: /x}}], " + rule);
    EXPECT_EQ(taker("/x"), "closed") << rule;
    EXPECT_THAT(status(Kind::http_route, "a/web"), says("Accepted=False")) << rule;
  }
  put(Kind::http_route, "a/web", "parentRefs: [{name: edge}], rules: [{filters: [{type: Unknown}]}, {}]");
  EXPECT_THAT(status(Kind::http_route, "a/web"),
              ::testing::AllOf(says("Accepted=True"), says("PartiallyInvalid=True/UnsupportedValue")));
}

TEST_F(GatewayApi, AMatchWithNoNameIsRefused) {
  for (const std::string list : {"headers", "queryParams"}) {
    add_route("a/web", "matches: [{" + list + ": [{value: x}]}]");
    EXPECT_THAT(status(Kind::http_route, "a/web"), says("Accepted=False/UnsupportedValue")) << list;
  }
}

TEST_F(GatewayApi, RoutesAreToldWhyTheyFail) {
  add_gateway("a/edge", "{name: http, port: 80, protocol: HTTP, hostname: app.test}");
  add_service("a/local", "127.0.0.1");
  add_route("a/section", "", "", 0, Kind::http_route, "name: edge, sectionName: absent");
  add_route("a/host", "", "other.test");
  add_route("b/guest", "");
  add_route("a/foreign", "", "", 0, Kind::http_route, "name: foreign");
  EXPECT_THAT(status(Kind::http_route, "a/section"), says("Accepted=False/NoMatchingParent"));
  EXPECT_THAT(status(Kind::http_route, "a/host"), says("Accepted=False/NoMatchingListenerHostname"));
  EXPECT_THAT(status(Kind::http_route, "b/guest"), says("Accepted=False/NotAllowedByListeners"));
  EXPECT_EQ(status(Kind::http_route, "a/foreign"), "");
  put(Kind::reference_grant, "b/grant",
      "from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: a}], to: [{kind: Service, name: "
      "another}]");
  for (const auto& [backend, reason] : {std::pair("name: app, port: 8080", "BackendNotFound"),
                                        {"name: local, port: 80", "BackendNotFound"},
                                        {"name: app, kind: Bucket", "InvalidKind"},
                                        {"name: app, port: 80, namespace: b", "RefNotPermitted"}}) {
    put(Kind::http_route, "a/web",
        std::format("parentRefs: [{{name: edge}}], rules: [{{backendRefs: [{{{}}}]}}]", backend));
    EXPECT_EQ(status(Kind::http_route, "a/web"), std::format("Accepted=True/Accepted ResolvedRefs=False/{} ", reason));
    EXPECT_EQ(taker("/"), "closed");
  }
}

TEST_F(GatewayApi, ListenersAreToldWhyTheyFail) {
  for (const auto& [listener, condition] :
       {std::pair("port: 80, protocol: HTTP", "Conflicted=True/HostnameConflict"),
        {"port: 53, protocol: UDP", "Accepted=False/UnsupportedProtocol"},
        {"port: 443, protocol: TCP", "Accepted=False/PortUnavailable"},
        {"port: 443, protocol: TLS, tls: {mode: Terminate}", "Accepted=False/UnsupportedValue"},
        {"port: 81, protocol: HTTP}, {name: third, port: 81, protocol: TCP", "Conflicted=True/ProtocolConflict"},
        {"port: 81, protocol: HTTP, allowedRoutes: {kinds: [{kind: TCPRoute}]}",
         "ResolvedRefs=False/InvalidRouteKinds"},
        {"port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: absent}]}",
         "ResolvedRefs=False/InvalidCertificateRef"},
        {"port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: tls, namespace: b}]}",
         "ResolvedRefs=False/RefNotPermitted"}}) {
    add_gateway("a/edge", std::format("{{name: http, port: 80, protocol: HTTP}}, {{name: second, {}}}", listener));
    EXPECT_THAT(status(Kind::gateway, "a/edge"), says(condition));
  }
}

TEST_F(GatewayApi, ACertificateChangesAloneAndABadOneIsNotTaken) {
  add_gateway("a/edge",
              "{name: http, port: 80, protocol: HTTP}, {name: https, port: 443, protocol: HTTPS, tls: "
              "{certificateRefs: [{name: tls}]}}");
  add_secret("a/tls", ingress::testing::key_pair("app.test"));
  add_route("a/web", "", "app.test");
  const proxy::RouteTable first = both();
  add_secret("a/tls", ingress::testing::key_pair("app.test"));
  add_route("a/unrelated", "", "other.test");
  const proxy::RouteTable second = both();
  EXPECT_NE(first.greet("app.test", 0).offer->certificate, second.greet("app.test", 0).offer->certificate);
  EXPECT_EQ(*first.ports.at(443)->sites.find_pattern("app.test"),
            *second.ports.at(443)->sites.find_pattern("app.test"));
  add_secret("a/tls", {{"tls.crt", "bad"}, {"tls.key", "bad"}});
  EXPECT_EQ(both().greet("app.test", 0).offer, second.greet("app.test", 0).offer);
  store.erase(Kind::secret, ingress::key_of("a/tls"));
  EXPECT_EQ(both().greet("app.test", 0).offer, nullptr);
}

TEST_F(GatewayApi, ThePolicyForThePortComesFirstAndThenTheOldest) {
  const auto add_policy = [&](const std::string& name, const std::string& section, uint32_t created) {
    put(Kind::backend_tls_policy, "a/" + name,
        std::format("targetRefs: [{{kind: Service, name: app{}}}], validation: {{hostname: {}, "
                    "wellKnownCACertificates: System}}",
                    section, name),
        created);
  };
  add_route("a/web", "");
  add_policy("young", "", 2);
  add_policy("old", "", 1);
  EXPECT_EQ(ask(both(), "/")->backend->tls->server_name, "old");
  EXPECT_THAT(status(Kind::backend_tls_policy, "a/young"), says("Accepted=False/Conflicted"));
  add_policy("port", ", sectionName: web", 3);
  EXPECT_EQ(ask(both(), "/")->backend->tls->server_name, "port");
}

TEST_F(GatewayApi, AnyHistoryOfChangesEndsAsAFreshStartWould) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto any = [&](const std::vector<std::string>& choices) { return choices[random() % choices.size()]; };
  const std::vector<std::string> names{"a/x", "a/y", "b/x"};
  const std::vector<std::string> hosts{"app.test", "'*.test'", "'*.app.test'"};
  for (int step = 0; step < 300; ++step) {
    const Kind kind = std::array{Kind::gateway, Kind::http_route, Kind::grpc_route}[random() % 3];
    const auto created = static_cast<uint32_t>(random() % 3);
    if (random() % 5 == 0) {
      store.erase(kind, ingress::key_of(any(names)));
    } else if (kind == Kind::gateway) {
      add_gateway(
          any(names),
          std::format(
              "{{name: l, port: 80, protocol: HTTP, hostname: {}, allowedRoutes: {{namespaces: {{from: {}}}}}}}",
              any(hosts), any({"All", "Same"})),
          created);
    } else {
      add_route(any(names), "", any({"", any(hosts)}), created, kind, "namespace: a, name: " + any({"x", "y", "edge"}));
    }
    const proxy::RouteTable followed = both();
    std::vector<kube::Change> everything;
    for (const Kind each : {Kind::gateway, Kind::http_route, Kind::grpc_route}) {
      for (const kube::Packed* object : store.all_packed(each)) everything.push_back({each, object->key()});
    }
    Translator fresh(translator->resources());
    fresh.update(everything);
    proxy::RouteTable table;
    fresh.sites().add_to(table);
    for (const char* url : {"app.test/", "b.test/", "c.app.test/", "other/"}) {
      const auto name = [&](const proxy::RouteTable& in) { return ask(in, url) ? ask(in, url)->name : "none"; };
      ASSERT_EQ(name(followed), name(table)) << step << ' ' << url;
    }
    for (const auto& [each, key] : everything)
      // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
      ASSERT_EQ(summary(*gateways, each, key.text()), summary(fresh, each, key.text())) << step;
  }
}

TEST_F(GatewayApi, AnchorsInAPatternForAMethodMeanTheEndsOfItsName) {
  for (const std::string pattern :
       {"^Get$|^Put$", "(?^)\\p{^Ll}[eu]t", "(?i)^get$|\\Aput\\z", "[^^$]et|P[]$u]t", "\\Q^$\\E|[[:upper:]^][eu]t$"}) {
    add_route("a/calls",
              "matches: [{method: {type: RegularExpression, service: '^p$|^q$', method: '" + pattern + "'}}]",
              "app.test", 1, Kind::grpc_route);
    for (const char* path : {"/p/Get", "/p/Put", "/q/Get"}) EXPECT_EQ(taker(path), "calls") << pattern << path;
    for (const char* path : {"/p/Gets", "/p/APut", "/pq/Get"}) EXPECT_EQ(taker(path), "none") << pattern << path;
  }
}

}  // namespace
}  // namespace fairlead::gateway_api
