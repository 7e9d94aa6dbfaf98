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
  for (const char* text : {"", "# deny all;", "underscores_in_headers on; ignore_invalid_headers\r\n on;",
                           "proxy_set_header Connection \"Upgrade\";\ngrpc_read_timeout 1h;"}) {
    EXPECT_NO_THROW(require_harmless(text)) << text;
  }
  for (const char* text : {"deny all;", "underscores_in_headers on; return 403", "underscores_in_headers off;",
                           "proxy_read_timeout 1 deny all;", "location /x { proxy_buffering off; }", "# x\ndeny all;",
                           "proxy_set_header Authorization '';", "proxy_set_header Connection 'upgrade"}) {
    EXPECT_THROW(require_harmless(text), std::invalid_argument) << text;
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
                            {{"auth-snippet", "return 403;"}},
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

TEST_F(Annotations, PasswordFilesInBothForms) {
  add_secret("a/file", {{"auth",
                         "\xef\xbb\xbf"
                         "ann:{PLAIN}one:comment\r\n\r\nhunter2\r\nbob:{PLAIN}two"}});
  add_secret("a/map", {{"ann", "{PLAIN}one\n"}, {"bob", "{PLAIN}two"}});
  add({"a/file", "/file", {{"auth-type", "basic"}, {"auth-secret", "a/file"}}});
  add({"a/map", "/map", {{"auth-type", "basic"}, {"auth-secret", "map"}, {"auth-secret-type", "auth-map"}}});
  EXPECT_EQ(policy("/file").basic_auth->hashes.at("ann"), "{PLAIN}one");
  EXPECT_EQ(policy("/file").basic_auth, policy("/map").basic_auth);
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
