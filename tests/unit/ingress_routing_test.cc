#include <gmock/gmock.h>

#include <random>

#include "ingress_world.h"
#include "policy/auth_service.h"
#include "policy/balancing.h"

namespace fairlead::ingress::testing {
namespace {

using ::testing::HasSubstr;
using Routing = World;
using Backends = World;
using enum kube::PathType;

TEST_F(Routing, LongestPathWinsAndExactComesFirst) {
  add({"a/root"});
  add({"a/prefix", "/foo/"});
  add({.name = "a/exact", .path = "/foo", .type = exact});
  add({.name = "a/text", .path = "/foo/ba", .type = implementation_specific});
  EXPECT_EQ(owner("/foo"), "a/exact");
  EXPECT_EQ(owner("/foo/"), "a/prefix");
  EXPECT_EQ(owner("/foobar"), "a/root");
  EXPECT_EQ(owner("/foo/bar"), "a/text");
  EXPECT_EQ(owner("/FOO"), "a/root");
}

TEST_F(Routing, OneHostIsChosenAndNothingFallsThrough) {
  add({"a/named", "/only"});
  add({.name = "a/wild", .host = "*.test"});
  add({.name = "a/any", .host = ""});
  EXPECT_EQ(owner("/other"), "none");
  EXPECT_EQ(owner("x.test/"), "a/wild");
  EXPECT_EQ(owner("y.x.test/"), "a/any");
}

TEST_F(Routing, OldestWinsAndThenTheGreaterName) {
  add({"a/one", "/", {}, 5});
  add({"a/two", "/", {}, 5});
  EXPECT_EQ(owner("/"), "a/two");
  EXPECT_THAT(findings("a/one", Verdict::broken), HasSubstr("a/two has the same host and path"));
  add({"a/old", "/", {}, 4});
  EXPECT_EQ(owner("/"), "a/old");
  store.erase(kube::Kind::ingress, key_of("a/old"));
  store.erase(kube::Kind::ingress, key_of("a/two"));
  EXPECT_EQ(owner("/"), "a/one");
  EXPECT_EQ(findings("a/one", Verdict::broken), "");
}

TEST_F(Routing, DefaultBackends) {
  options.default_backend_service = "system/errors";
  add_service("system/errors");
  add({.name = "a/bare", .path = "/x", .host = "bare.test"});
  kube::Ingress beside = make_ingress({"a/beside", "/x"});
  beside.default_backend = beside.rules[0].paths[0].backend;
  store.put(beside);
  EXPECT_EQ(route("/y")->name, "a/beside (default)");
  EXPECT_EQ(owner("bare.test/y"), "system/errors");
  EXPECT_EQ(owner("unknown.test/"), "system/errors");
  beside.rules.clear();
  store.put(beside);
  EXPECT_EQ(owner("unknown.test/"), "a/beside");
}

TEST_F(Routing, RewriteTurnsTheHostIntoPatternsUnlessItEqualsThePath) {
  add({.name = "a/exact", .path = "/foo", .type = exact});
  add({"a/same", "/same", {{"rewrite-target", "/same"}}});
  EXPECT_EQ(owner("/FOO/x"), "none");
  EXPECT_EQ(target("/same/x"), "/same/x");
  add({"a/app", "/app(/|$)(.*)", {{"rewrite-target", "/$2"}}});
  EXPECT_EQ(target("/app/a%2Fb?c"), "/a%2Fb?c");
  EXPECT_EQ(owner("/FOO/x"), "a/exact");
  store.erase(kube::Kind::ingress, key_of("a/app"));
  EXPECT_EQ(owner("/FOO/x"), "none");
}

TEST_F(Routing, AtEqualLengthTheGreaterPatternWins) {
  add({"a/all", "/?(.*)", {{"rewrite-target", "/$1"}}, 1});
  add({"a/admin", "/admin", {}, 2});
  EXPECT_EQ(owner("/admin/x"), "a/admin");
  EXPECT_EQ(owner("/other"), "a/all");
}

TEST_F(Routing, AClassInAPatternDoesNotHideItsStart) {
  add({"a/api", "/api", {}, 1});
  add({"b/versions", "/api/v[0-9]+(/|$)(.*)", {{"rewrite-target", "/$2"}}, 2});
  EXPECT_EQ(owner("/api/v1/x"), "b/versions");
  EXPECT_EQ(owner("/api/other"), "a/api");
}

TEST_F(Routing, AProtectedPrefixIsNotUndercutByItsOwnText) {
  add({"a/guarded", "/foo/", {{"allowlist-source-range", "10.0.0.0/8"}}, 1});
  add({"a/open", "/foo/", {}, 2, implementation_specific});
  EXPECT_EQ(owner("/foo/x"), "a/guarded");
  EXPECT_THAT(findings("a/open", Verdict::broken), HasSubstr("a/guarded has the same host and path"));
}

TEST_F(Routing, APrefixComesBeforeItsOwnTextUnlessOnlyThatIsProtected) {
  const std::map<std::string, std::string> guard{{"denylist-source-range", "10.0.0.0/8"}};
  for (const bool prefix_guarded : {false, true}) {
    for (const bool text_guarded : {false, true}) {
      add({"a/prefix", "/foo/", prefix_guarded ? guard : decltype(guard){}, 1});
      add({"a/text", "/foo/", text_guarded ? guard : decltype(guard){}, 2, implementation_specific});
      EXPECT_EQ(owner("/foo/x"), text_guarded && !prefix_guarded ? "a/text" : "a/prefix");
    }
  }
}

TEST_F(Routing, AWildcardAliasLetsNoClientChooseAnotherIngresssAuthService) {
  add({"a/site", "/", {{"server-alias", "*.alias.test,named.test"}}});
  add({"a/admin", "/admin", {{"auth-url", "https://$host/auth"}}});
  EXPECT_THAT(policy("x.alias.test/admin").closed, HasSubstr("could choose"));
  EXPECT_EQ(policy("named.test/admin").closed, "");
  EXPECT_EQ(policy("/admin").closed, "");
}

TEST_F(Routing, AClientCannotChooseTheAuthServicesPort) {
  add({"a/site", "/", {{"auth-url", "http://$http_host/auth"}}});
  http::Head request;
  request.add("X-Forwarded-Port", "9999");
  const auto asked_for = [&](std::string_view host) {
    return policy::authority_of(*policy().external_auth,
                                {.request = &request, .authority = host, .dialled_port = 8080});
  };
  EXPECT_EQ(asked_for("app.test:9999"), "app.test:8080");
  EXPECT_EQ(asked_for("app.test"), "app.test");
  EXPECT_EQ(asked_for("app.test:80"), "app.test:80");
  add({"a/site", "/", {{"auth-url", "https://$http_host/auth"}}});
  EXPECT_EQ(asked_for("app.test:443"), "app.test:443");
  EXPECT_EQ(asked_for("app.test:80"), "app.test:8080");
  add({"a/site", "/", {{"auth-url", "http://$host:$server_port/auth"}}});
  EXPECT_EQ(asked_for("app.test"), "app.test:8080");
}

TEST(Patterns, MatchOnlyWhatHasTheirLiteralStart) {
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto pieces = std::to_array<std::string_view>(
      {"a", "b", "(", ")", "|", "|", "[", "]", "[^", "\\", "\\Q", "\\E", "?", "[(]", "[:alpha:]", "(?#", "(*:"});
  int with_a_bar = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string pattern = "/x";
    for (auto count = random() % 7; count > 0; --count) pattern += pieces.at(random() % pieces.size());
    if (!pattern.contains('|') || policy::literal_start_of(pattern).empty()) continue;
    std::optional<policy::Regex> regex;
    try {
      regex.emplace(pattern, policy::Regex::Use::path);
    } catch (const std::invalid_argument&) {
      continue;
    }
    ++with_a_bar;
    for (const char* path : {"", "a", "b", "ab", "(", "]", "aa", "ba"}) {
      EXPECT_NE(regex->match(path), policy::Regex::Outcome::yes) << pattern << " takes " << path;
    }
  }
  EXPECT_GT(with_a_bar, 20);
  EXPECT_EQ(policy::literal_start_of("/admin/[a-z+|/secret"), "");
}

TEST_F(Routing, BadPatternOfAProtectedPathDoesNotFallToAnOpenOne) {
  add({"a/root"});
  add({"a/admin", "/admin/(.*", {{"use-regex", "true"}, {"allowlist-source-range", "10.0.0.0/8"}}});
  EXPECT_NE(policy("/admin/x").closed, "");
  EXPECT_EQ(policy("/").closed, "");
  EXPECT_THAT(findings("a/admin", Verdict::broken), HasSubstr("bad pattern"));
}

TEST_F(Routing, TraefikStripsOrReplacesThePrefix) {
  add({"a/strip", "/api", {{"traefik.frontend.rule.type", "PathPrefixStrip"}}, 0, implementation_specific});
  add({"a/move", "/old", {{"traefik.ingress.kubernetes.io/rewrite-target", "/new"}}});
  EXPECT_EQ(target("/api/api/v1"), "/api/v1");
  EXPECT_EQ(target("/api"), "/");
  EXPECT_EQ(target("/old/x"), "/new/x");
  EXPECT_TRUE(policy("/old").tell_replaced_path);
}

TEST_F(Routing, TlsRedirectsAllButAcmeChallenges) {
  add_secret("a/tls", key_pair("app.test"));
  add({.name = "a/site", .tls_secret = "tls"});
  add({"a/solver", "/.well-known/acme-challenge/token"});
  add({"a/plain", "/plain", {{"ssl-redirect", "false"}}});
  EXPECT_TRUE(secure()->offer.certificate);
  EXPECT_TRUE(policy().https_redirect);
  EXPECT_FALSE(policy("/.well-known/acme-challenge/token").https_redirect);
  EXPECT_FALSE(policy("/plain").https_redirect);
  EXPECT_EQ(policy("/plain").strict_transport_security, "max-age=31536000; includeSubDomains");
}

TEST_F(Routing, CertificateForAnotherNameIsNotUsed) {
  add_secret("a/tls", key_pair("other.test"));
  add({.name = "a/site", .tls_secret = "tls"});
  EXPECT_FALSE(secure()->offer.certificate);
  EXPECT_THAT(findings("a/site", Verdict::unsupported), HasSubstr("is not for app.test"));
}

TEST_F(Routing, CanaryInheritsTheMainRulesAndProtocol) {
  add_service("a/next", "10.0.0.2");
  add({"a/main", "/", {{"backend-protocol", "GRPC"}}});
  add({.name = "a/canary", .annotations = {{"canary", "true"}, {"canary-weight", "30"}}, .service = "next"});
  EXPECT_EQ(owner("/"), "a/main");
  EXPECT_EQ(policy().canary->weight, 30);
  EXPECT_EQ(policy().canary->backend->hint, client::Protocol::http2);
  add_service("a/next", "10.0.0.3");
  EXPECT_EQ(policy().canary->backend->addresses.at(0).text(), "10.0.0.3:8080");
  store.erase(kube::Kind::ingress, key_of("a/canary"));
  EXPECT_FALSE(policy().canary);
}

TEST_F(Routing, PassthroughNeedsItsFlag) {
  add({"a/site", "/", {{"ssl-passthrough", "true"}}});
  EXPECT_FALSE(table().has_passthrough);
  EXPECT_THAT(findings("a/site", Verdict::unsupported), HasSubstr("--enable-ssl-passthrough"));
  options.enable_ssl_passthrough = true;
  translator = nullptr;
  EXPECT_TRUE(table().has_passthrough);
  EXPECT_TRUE(secure()->passthrough->backend);
  add({"a/site", "/", {{"ssl-passthrough", "true"}, {"auth-url", "http://auth.test/"}}});
  EXPECT_FALSE(secure()->passthrough->backend);
}

TEST_F(Routing, PassthroughLeadsRoundNoSiblingsRules) {
  options.enable_ssl_passthrough = true;
  const std::pair<std::string, std::string> list{"whitelist-source-range", "10.0.0.0/8"};
  add({"a/site", "/", {{"ssl-passthrough", "true"}}});
  add({"a/solver", "/.well-known/acme-challenge/token", {list}});
  EXPECT_TRUE(table().has_passthrough);
  add({"a/admin", "/admin", {list}});
  EXPECT_FALSE(table().has_passthrough);
  EXPECT_THAT(findings("a/site", Verdict::broken), HasSubstr("rules of Ingress a/admin"));
  add({"a/site", "/", {{"ssl-passthrough", "true"}, list}});
  EXPECT_TRUE(table().has_passthrough);
}

TEST_F(Routing, ACanaryLosesNoKindOfRule) {
  add({"a/site", "/", {{"whitelist-source-range", "0.0.0.0/0"}}});
  add({"a/canary", "/", {{"canary", "true"}, {"canary-weight", "30"}, {"auth-url", "http://auth.test/"}}});
  EXPECT_FALSE(policy().canary);
  add({"a/site", "/", {{"auth-url", "http://auth.test/"}}});
  EXPECT_TRUE(policy().canary);
}

TEST_F(Routing, ACanaryIsNotJudgedByGlobalRules) {
  set_config_map({{"global-auth-url", "http://auth.test/"}});
  const std::pair<std::string, std::string> list{"whitelist-source-range", "10.0.0.0/8"};
  add({"a/site", "/", {list, {"enable-global-auth", "false"}}});
  add({"a/canary", "/", {list, {"canary", "true"}, {"canary-weight", "30"}}});
  EXPECT_TRUE(policy().canary);
}

TEST_F(Routing, ACanaryThatRequiresACertificateNeedsAHostThatDoes) {
  add_secret("a/ca", key_pair("app.test"));
  const std::pair<std::string, std::string> list{"whitelist-source-range", "10.0.0.0/8"};
  add({"a/site", "/", {list}});
  add({"a/canary", "/", {list, {"canary", "true"}, {"canary-weight", "30"}, {"auth-tls-secret", "ca"}}});
  for (const std::string demand : {"optional", "on"}) {
    add({"a/other", "/other", {{"auth-tls-secret", "ca"}, {"auth-tls-verify-client", demand}}});
    EXPECT_EQ(policy().canary != nullptr, demand == "on");
  }
}

TEST_F(Routing, ACanaryFollowsTheClientsSchemeToo) {
  add({"a/site", "/", {{"backend-protocol", "AUTO_HTTP"}}});
  add({"a/canary", "/", {{"canary", "true"}, {"canary-weight", "100"}}});
  const http::Head request;
  for (const bool secure : {false, true}) {
    const auto choice = policy::Choice::make(*route("/")->policy, nullptr, {.request = &request, .secure = secure});
    EXPECT_EQ(choice.backend->tls != nullptr, secure);
  }
}

TEST_F(Routing, ABadPartOfADemandForCertificatesClosesAllThatItCovers) {
  add_secret("a/ca", key_pair("app.test"));
  add({"a/site", "/", {{"auth-tls-secret", "ca"}, {"auth-tls-match-cn", "CN=(ann"}}});
  add({"a/api", "/api"});
  EXPECT_THAT(policy("/api").closed, HasSubstr("auth-tls-match-cn"));
}

TEST_F(Routing, ACheckThatIsAskedForAndNotMadeIsAProblem) {
  add({"a/site", "/", {{"auth-tls-verify-client", "on"}, {"proxy-ssl-verify", "off"}}});
  EXPECT_THAT(findings("a/site", Verdict::unsupported), HasSubstr("without auth-tls-secret"));
  EXPECT_THAT(findings("a/site", Verdict::needless), HasSubstr("without proxy-ssl-secret"));
}

TEST_F(Routing, TcpServices) {
  options.tcp_services_configmap = "default/tcp";
  options.own_ports = {8080};
  add_service("a/db");
  add_manifest(R"({apiVersion: v1, kind: ConfigMap, metadata: {name: tcp},
                   data: {"5432": "a/db:web::PROXY", "8080": "a/db:80", "1": "db", "x": "a/db:80"}})");
  ASSERT_EQ(table().tcp_services.size(), 1);
  const proxy::TcpService& service = table().tcp_services.at(5432);
  EXPECT_FALSE(service.expects_proxy_header);
  EXPECT_TRUE(service.sends_proxy_header);
  EXPECT_EQ(std::ranges::count_if(translator->global_findings(), &Finding::is_failure), 3);
  add_service("a/db", "10.0.0.9");
  EXPECT_EQ(table().tcp_services.at(5432).route->backend->addresses.at(0).text(), "10.0.0.9:8080");
}

constexpr char kService[] = R"(
{apiVersion: v1, kind: Service, metadata: {name: app, namespace: a},
 spec: {clusterIP: 10.96.0.5, ports: [{name: other, port: 81}, {name: web, port: 80, appProtocol: kubernetes.io/h2c}]}}
---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4,
 metadata: {name: app, namespace: a, labels: {kubernetes.io/service-name: app}},
 ports: [{name: other, port: 1}, {name: web, port: 2}],
 endpoints: [{addresses: [10.0.0.1]}, {addresses: [10.0.0.2], conditions: {ready: false, serving: true}}]}
)";

TEST_F(Backends, ReadyEndpointsOfTheNamedPortOrTheClusterIp) {
  add_manifest(kService);
  add({"a/pods"});
  add({"a/service", "/service", {{"service-upstream", "true"}, {"backend-protocol", "http"}}});
  ASSERT_EQ(backend().addresses.size(), 1);
  EXPECT_EQ(backend().addresses[0].text(), "10.0.0.1:2");
  EXPECT_EQ(backend().hint, client::Protocol::http2);
  EXPECT_EQ(backend("/service").addresses.at(0).text(), "10.96.0.5:80");
  EXPECT_EQ(backend("/service").hint, client::Protocol::negotiated);
}

TEST_F(Backends, PortIsFoundByTheNameOfItsTarget) {
  add_manifest(R"(
{apiVersion: v1, kind: Service, metadata: {name: app}, spec: {type: ExternalName, externalName: app.test,
  ports: [{name: a, port: 81, targetPort: b}, {name: b, port: 82, targetPort: web}]}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: site}, spec: {rules: [{http: {paths: [
  {path: /web, pathType: Prefix, backend: {service: {name: app, port: {name: web}}}},
  {path: /b, pathType: Prefix, backend: {service: {name: app, port: {name: b}}}},
  {path: /none, pathType: Prefix, backend: {service: {name: app, port: {name: none}}}}]}}]}})");
  EXPECT_EQ(backend("/web").port, 82);
  EXPECT_EQ(backend("/b").port, 82);
  EXPECT_FALSE(route("/none")->backend);
}

TEST_F(Backends, WhoIsVerified) {
  cluster_ca = key_pair("cluster").at("ca.crt");
  add_secret("default/ca", {{"ca.crt", cluster_ca}});
  add_service("default/kubernetes");
  add_manifest(
      "{apiVersion: v1, kind: Service, metadata: {name: far}, spec: {type: ExternalName, externalName: far.test}}");
  const std::pair<std::string, std::string> https{"backend-protocol", "HTTPS"};
  add({"default/pod", "/pod", {https}});
  add({"default/named", "/named", {https, {"proxy-ssl-secret", "default/ca"}}});
  add({.name = "default/api", .path = "/api", .annotations = {https}, .service = "kubernetes"});
  add({.name = "default/far", .path = "/far", .annotations = {https}, .service = "far"});
  EXPECT_FALSE(backend("/pod").tls->trust);
  ASSERT_TRUE(backend("/named").tls->trust);
  EXPECT_EQ(backend("/api").tls->trust, backend("/named").tls->trust);
  EXPECT_EQ(backend("/api").tls->server_name, "kubernetes.default.svc");
  EXPECT_FALSE(backend("/api").tls->certificate);
  ASSERT_TRUE(backend("/far").tls->trust);
  EXPECT_NE(backend("/far").tls->trust, backend("/api").tls->trust);
  EXPECT_EQ(backend("/far").tls->server_name, "far.test");
}

}  // namespace
}  // namespace fairlead::ingress::testing
