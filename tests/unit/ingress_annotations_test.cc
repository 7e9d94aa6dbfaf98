#include <gmock/gmock.h>

#include "ingress/check.h"
#include "ingress/report.h"
#include "ingress/snippets.h"
#include "ingress_world.h"
#include "net/file.h"

namespace fairlead::ingress::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::Not;
using Annotations = World;
using Check = World;
using Written = std::map<std::string, std::string>;

TEST(Reference, PageIsWhatTheTableGives) {
  EXPECT_EQ(net::read_file(FAIRLEAD_SOURCE_DIR "/docs/annotations.md"), annotation_reference())
      << "run: fairlead check --annotations > docs/annotations.md";
}

TEST(Snippets, OnlyRequestsForOurDefaultsAreHarmless) {
  Settings settings;
  for (const char* text : {"", "# deny all;", "underscores_in_headers on; ignore_invalid_headers\r\n on;",
                           "proxy_set_header Connection \"Upgrade\";\ngrpc_read_timeout 1h;"}) {
    EXPECT_NO_THROW(apply_snippet(text, Snippet::location, settings)) << text;
  }
  for (const char* text : {"deny all;", "underscores_in_headers on; return 403", "underscores_in_headers off;",
                           "proxy_read_timeout 1 deny all;", "location /x { proxy_buffering off; }", "# x\ndeny all;",
                           "proxy_set_header Authorization '';", "proxy_set_header Connection 'upgrade"}) {
    EXPECT_THROW(apply_snippet(text, Snippet::location, settings), std::invalid_argument) << text;
  }
}

TEST_F(Annotations, AccessRuleThatCannotBeAppliedClosesItsRouteAlone) {
  add_secret("a/empty", {{"auth", "# nobody\n"}});
  add({"a/open", "/open"});
  std::string too_many = "X-0";
  for (int i = 1; i <= 64; ++i) too_many += ",X-" + std::to_string(i);
  for (const Written& written :
       std::vector<Written>{{{"whitelist-source-range", "10.0.0.0/8, 10.0.0.300"}},
                            {{"allowlist-source-range", ""}},
                            {{"denylist-source-range", "all"}},
                            {{"auth-type", "digest"}, {"auth-secret", "empty"}},
                            {{"auth-type", "basic"}},
                            {{"auth-type", "basic"}, {"auth-secret", "missing"}},
                            {{"auth-type", "basic"}, {"auth-secret", "empty"}},
                            {{"auth-url", "auth.test/check"}},
                            {{"auth-url", "http://auth.test/$unknown"}},
                            {{"auth-url", "http://auth.test/"}, {"auth-response-headers", "Content-Length"}},
                            {{"auth-url", "http://auth.test/"}, {"auth-proxy-set-headers", "missing"}},
                            {{"auth-url", "http://auth.test/"}, {"auth-response-headers", too_many}},
                            {{"auth-url", "http://auth.test/"}, {"auth-snippet", "return 403;"}},
                            {{"auth-url", "http://auth.test/"}, {"auth-snippet", "proxy_set_header Host $host;"}},
                            {{"auth-url", "http://$service_name.$http_x/"}},
                            {{"modsecurity-snippet", "SecRuleEngine Off\nSecRuleEngine On"}},
                            {{"limit-rps", "-1"}},
                            {{"satisfy", "some"}},
                            {{"configuration-snippet", "deny all;"}},
                            {{"enable-modsecurity", "true"}},
                            {{"backend-protocol", "FCGI"}},
                            {{"traefik.ingress.kubernetes.io/router.middlewares", "auth@file"}},
                            {{"ingress.kubernetes.io/auth-type", "basic"}}}) {
    add({"a/site", "/", written});
    EXPECT_NE(policy().closed, "") << written.begin()->first << ": " << written.begin()->second;
    EXPECT_NE(findings("a/site", Verdict::closed), "");
    EXPECT_EQ(policy("/open").closed, "");
  }
}

TEST_F(Annotations, OtherMistakesAreReportedAndIgnored) {
  add({"a/site",
       "/",
       {{"proxy-body-size", "lots"},
        {"server-snippets", "deny all;"},
        {"cert-manager.io/issuer", "x"},
        {"enable-cors", "true"},
        {"cors-allow-origin", "example.com"}}});
  EXPECT_EQ(policy().closed, "");
  EXPECT_EQ(policy().max_body, 0);
  EXPECT_TRUE(policy().cors->origins.empty());
  const std::string told = findings("a/site", Verdict::unsupported);
  EXPECT_THAT(told, HasSubstr("'lots' is not a size"));
  EXPECT_THAT(told, HasSubstr("did you mean nginx.ingress.kubernetes.io/server-snippet?"));
  EXPECT_THAT(told, Not(HasSubstr("cert-manager")));
}

TEST_F(Annotations, EmptyValuesCountAsUnwritten) {
  Written written{{"enable-cors", "true"}};
  for (const char* key :
       {"rewrite-target", "use-regex", "permanent-redirect", "limit-rps", "canary", "proxy-ssl-secret", "auth-signin",
        "auth-url", "auth-type", "auth-tls-secret", "cors-allow-origin"}) {
    written[key] = "";
  }
  set_config_map({{"global-auth-url", "http://auth.test/"}, {"whitelist-source-range", ""}, {"no-auth-locations", ""}});
  add({"a/site", "/", written});
  add({"a/acme", "/.well-known/acme-challenge"});
  EXPECT_EQ(policy().closed, "");
  EXPECT_EQ(policy().cors->origins, std::vector<std::string>{"*"});
  EXPECT_TRUE(policy().external_auth);
  EXPECT_TRUE(policy("/.well-known/acme-challenge").external_auth);
}

TEST_F(Annotations, VariablesNameEachRouteOfASharedProfile) {
  const Written written{{"upstream-vhost", "$service_name.$namespace.svc:$service_port"},
                        {"auth-url", "http://auth.$namespace.test/$host${ingress_name}"}};
  add_service("a/other");
  add({"a/one", "/one", written});
  add({.name = "a/two", .path = "/two", .annotations = written, .service = "other"});
  add({"b/three", "/three", written});
  const auto host = [this](const char* path) {
    return policy(path).backend_host.value_or(policy::Template("")).text();
  };
  EXPECT_EQ(host("/one"), "app.a.svc:80");
  EXPECT_EQ(host("/two"), "other.a.svc:80");
  EXPECT_EQ(policy("/two").external_auth->target.text(), "/${host}two");
  EXPECT_EQ(policy("/three").external_auth->authority.text(), "auth.b.test");
  EXPECT_NE(policy("/three").external_auth->service, policy("/one").external_auth->service);
}

TEST_F(Annotations, AuthCallTakesItsSnippetAndNginxsForms) {
  add({"a/site",
       "/",
       {{"auth-url", "http://auth.test:81$uri"},
        {"auth-cache-duration", "200 1h30m, 401 500ms"},
        {"auth-snippet", "proxy_set_header X-Forwarded-Proto $scheme;\nproxy_set_header Key 'hunter2';"}}});
  ASSERT_EQ(policy().closed, "");
  const policy::ExternalAuth& auth = *policy().external_auth;
  EXPECT_TRUE(auth.service);
  EXPECT_EQ(auth.target.text(), "$uri");
  EXPECT_EQ(auth.cache_durations.at(200), 90min);
  EXPECT_EQ(auth.cache_durations.at(401), 500ms);
  ASSERT_EQ(auth.extra_request_fields.size(), 2);
  EXPECT_EQ(auth.extra_request_fields[0].second.text(), "$scheme");
  EXPECT_THAT(findings("a/site", Verdict::applied), Not(HasSubstr("hunter2")));
}

TEST_F(Annotations, CommonFormsAreApplied) {
  add({"a/site",
       "/",
       {{"configuration-snippet", "client_max_body_size 100m; proxy_connect_timeout 600;"},
        {"server-snippet", "client_max_body_size 1m; client_header_timeout 600;"},
        {"modsecurity-snippet", "SecRuleEngine Off\r\n"},
        {"limit-rps", "1"},
        {"limit-burst-multiplier", "0"},
        {"proxy-cookie-path", "/ \"/; Secure\""},
        {"enable-cors", "true"},
        {"cors-allow-headers", "A,\r\nB\n"},
        {"server-alias", "~^x.*$, alias.test"}}});
  ASSERT_EQ(policy().closed, "");
  EXPECT_EQ(policy().max_body, 100 << 20);
  EXPECT_EQ(policy().limits->burst_multiplier, 5);
  EXPECT_EQ(policy().cookie_path.value_or(policy::Substitution{policy::Template(""), policy::Template("")}).to.text(),
            "/; Secure");
  EXPECT_EQ(policy().cors->headers, "A, B");
  EXPECT_EQ(owner("alias.test/"), "a/site");
}

TEST_F(Annotations, TraefiksKeysYieldToNginxs) {
  add({"a/both",
       "/both",
       {{"allowlist-source-range", "10.0.0.0/8, 11.0.0.0/8"},
        {"rewrite-target", "/new"},
        {"ingress.kubernetes.io/whitelist-source-range", "0.0.0.0/0"},
        {"ingress.kubernetes.io/rule-type", "PathPrefixStrip"}}});
  add({"b/site", "/b", {{"ingress.kubernetes.io/rule-type", "PathPrefixStrip"}}});
  EXPECT_EQ(policy("/both").allowed.value_or(std::vector<net::Cidr>()).size(), 2);
  EXPECT_EQ(target("/both/x"), "/new");
  EXPECT_EQ(target("/b/x"), "/x");
  add_manifest(R"({apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: fairlead},
                   spec: {controller: k8s.io/ingress-nginx}})");
  EXPECT_EQ(target("/b/x"), "/b/x");
}

TEST_F(Annotations, PassthroughDoesNotSkipGlobalAuthUnasked) {
  options.enable_ssl_passthrough = true;
  set_config_map({{"global-auth-url", "http://auth.test/"}});
  add({"a/site", "/", {{"ssl-passthrough", "true"}}});
  EXPECT_THAT(secure()->passthrough->policy->closed, HasSubstr("enable-global-auth"));
  add({"a/site", "/", {{"ssl-passthrough", "true"}, {"enable-global-auth", "false"}}});
  EXPECT_EQ(secure()->passthrough->policy->closed, "");
}

TEST_F(Annotations, RealConfigMapKeysAreKnown) {
  set_config_map({{"proxy-set-headers", "a/b"}, {"use-gzip", "true"}, {"log-format-upstream", "$status"}});
  update();
  for (const Finding& finding : translator->global_findings()) EXPECT_THAT(finding.text(), Not(HasSubstr("known")));
}

TEST_F(Annotations, DefaultCertificateGoesWithItsSecret) {
  options.default_ssl_certificate = "system/tls";
  add_secret("system/tls", key_pair("app.test"));
  EXPECT_TRUE(table().default_certificate);
  store.erase(kube::Kind::secret, key_of("system/tls"));
  EXPECT_FALSE(table().default_certificate);
}

TEST_F(Annotations, PasswordFilesInBothForms) {
  add_secret("a/file", {{"auth",
                         "\xef\xbb\xbf"
                         "ann:{PLAIN}one:comment\r\n\r\nhunter2\r\nbob:{PLAIN}two"}});
  add_secret("a/map", {{"ann", "{PLAIN}one\n"}, {"bob", "{PLAIN}two"}});
  add({"a/file", "/file", {{"auth-type", "basic"}, {"auth-secret", "a/file"}}});
  add({"a/map", "/map", {{"auth-type", "basic"}, {"auth-secret", "map"}, {"auth-secret-type", "auth-map"}}});
  EXPECT_EQ(policy("/file").basic_auth->hashes->at("ann"), "{PLAIN}one");
  EXPECT_EQ(*policy("/file").basic_auth->hashes, *policy("/map").basic_auth->hashes);
  EXPECT_THAT(findings("a/file", Verdict::unsupported), Not(HasSubstr("hunter2")));
}

TEST_F(Annotations, ConfigMapGivesDefaultsThatAnnotationsReplace) {
  set_config_map({{"global-auth-url", "http://auth.test/"},
                  {"global-auth-signin", "https://login.test/"},
                  {"whitelist-source-range", "10.0.0.0/8"},
                  {"block-cidrs", "10.6.0.0/16"},
                  {"proxy-read-timeout", "90"},
                  {"use-forwarded-headers", "true"},
                  {"proxy-real-ip-cidr", "192.0.2.0/24"},
                  {"ssl-protocols", "TLSv1.3"}});
  add({"a/plain"});
  add({"a/own", "/own", {{"auth-url", "http://own.test/"}, {"allowlist-source-range", "1.1.1.1, 2.2.2.2"}}});
  add({"a/exempt", "/exempt", {{"enable-global-auth", "false"}, {"denylist-source-range", "10.7.0.0/16"}}});
  EXPECT_TRUE(policy().external_auth->sign_in);
  EXPECT_EQ(policy().read_timeout, 90s);
  EXPECT_FALSE(policy("/own").external_auth->sign_in);
  EXPECT_EQ(policy("/own").allowed.value_or(std::vector<net::Cidr>()).size(), 2);
  EXPECT_FALSE(policy("/exempt").external_auth);
  EXPECT_EQ(policy("/exempt").denied.size(), 2);
  EXPECT_EQ(table().trusted_proxies.size(), 1);
  EXPECT_FALSE(table().tls.tls1_2);

  store.erase(kube::Kind::config_map, key_of(options.configmap));
  EXPECT_TRUE(policy().external_auth);
  set_config_map({{"http-snippet", "deny all;"}});
  EXPECT_THAT(policy("/exempt").closed, HasSubstr("http-snippet"));
  set_config_map({});
  EXPECT_FALSE(route("/")->policy);
}

TEST_F(Annotations, RoutesAreClosedUntilTheConfigMapHasBeenRead) {
  options.configmap = "system/settings";
  add({"a/site"});
  EXPECT_THAT(policy().closed, HasSubstr("system/settings is not found"));
  set_config_map({});
  EXPECT_EQ(policy().closed, "");
}

TEST_F(Check, NamesTheUpgradeForAnOldApi) {
  add_manifest(R"({apiVersion: extensions/v1beta1, kind: Ingress, metadata: {name: old},
                   spec: {rules: [{http: {paths: [{path: /, backend: {serviceName: app, servicePort: 80}}]}}]}})");
  update();
  const Report report = make_report(*translator, store, {});
  EXPECT_FALSE(report.passes());
  EXPECT_THAT(report.text(), HasSubstr("Ingress default/old (site.yaml:1): fails"));
  EXPECT_THAT(report.text(), HasSubstr("networking.k8s.io/v1,"));
}

TEST_F(Check, ExplainsAUrl) {
  add({"a/site", "/app(/|$)(.*)", {{"rewrite-target", "/$2"}, {"allowlist-source-range", "10.0.0.0/8"}}});
  update();
  const Report report = make_report(*translator, store, {"ws://app.test:8080/app/x?y", "https://app.test/other"});
  EXPECT_EQ(report.text(), R"(ws://app.test:8080/app/x?y
  route        a/site /app(/|$)(.*)
  rule         allow list (address ranges: 1)
  sent as      /x?y
  backend      app (HTTP/1.1)
  endpoints    10.0.0.1:8080

https://app.test/other
  answer       404: no route matches
)");
  EXPECT_FALSE(report.passes());
}

}  // namespace
}  // namespace fairlead::ingress::testing
