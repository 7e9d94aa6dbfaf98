#include <gmock/gmock.h>
#include <openssl/ssl.h>
#include <rapidcheck/gtest.h>

#include "ingress_world.h"

namespace fairlead::ingress::testing {
namespace {

using ::testing::HasSubstr;
using Tenants = World;
using enum kube::PathType;

constexpr std::pair kProtected{"allowlist-source-range", "10.0.0.0/8"};
constexpr std::pair kRegex{"use-regex", "true"};
constexpr std::pair kClientCa{"auth-tls-secret", "ca"};

TEST_F(Tenants, NoSecretFromAnotherNamespace) {
  add_secret("b/secret", key_pair("app.test"));
  add({"a/basic", "/basic", {{"auth-type", "basic"}, {"auth-secret", "b/secret"}}});
  add({"a/backend", "/backend", {{"proxy-ssl-secret", "b/secret"}}});
  add({.name = "a/client", .annotations = {{"auth-tls-secret", "b/secret"}}, .host = "client.test"});
  add({.name = "a/tls", .tls_secret = "b/secret"});
  for (const char* url : {"/basic", "/backend", "client.test/"}) {
    EXPECT_THAT(policy(url).closed, HasSubstr("another namespace"));
  }
  EXPECT_FALSE(secure()->offer.certificate);
}

TEST_F(Tenants, ClusterObjectsCannotPointAtThisMachine) {
  add_service("a/local", "127.0.0.1");
  add({.name = "a/endpoint", .service = "local"});
  EXPECT_FALSE(route("/")->backend);
  for (const std::string host :
       {"127.0.0.1", "[::1]", "[::ffff:127.0.0.1]", "169.254.1.1", "localhost", "x.LOCALHOST."}) {
    add({"a/auth", "/auth", {{"auth-url", "http://" + host + "/"}}});
    EXPECT_THAT(policy("/auth").closed, HasSubstr("loopback or link-local")) << host;
  }
  add({"a/auth", "/auth", {{"auth-url", "http://any.test/"}}});
  EXPECT_TRUE(policy("/auth").external_auth->service->untrusted);
  EXPECT_TRUE(backend("/auth").untrusted);
}

TEST_F(Tenants, FilesMayPointAtThisMachineUnlessTheClusterSuppliesTheAddress) {
  add_service("default/remote", "127.0.0.1");
  add_manifest(R"(
{apiVersion: v1, kind: Service, metadata: {name: own}, spec: {type: ExternalName, externalName: localhost}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: site}, spec: {rules: [{http: {paths: [
  {path: /own, pathType: Prefix, backend: {service: {name: own, port: {number: 80}}}},
  {path: /remote, pathType: Prefix, backend: {service: {name: remote, port: {number: 80}}}}]}}]}})");
  EXPECT_FALSE(backend("/own").untrusted);
  EXPECT_FALSE(route("/remote")->backend);
}

TEST_F(Tenants, ClientCannotChooseTheAuthService) {
  add({.name = "a/any", .annotations = {{"auth-url", "https://$host/auth"}}, .host = ""});
  add({"a/named", "/", {{"auth-url", "https://$host/auth"}}});
  EXPECT_NE(policy("evil.test/").closed, "");
  EXPECT_TRUE(policy().external_auth->variable_host_trust);
  add({.name = "a/wild", .annotations = {{"auth-url", "https://${http_host}/auth"}}, .host = "*.test"});
  EXPECT_NE(policy("evil.test/").closed, "");
  add({"a/named", "/", {{"auth-url", "https://$host/auth"}, {"server-alias", "*.alias.test"}}});
  EXPECT_NE(policy().closed, "");
  add({"a/named", "/", {{"auth-url", "https://$http_x_host/auth"}}});
  EXPECT_NE(policy().closed, "");
}

TEST_F(Tenants, RegexModeAndCanariesStayInTheirNamespace) {
  add({.name = "a/site", .path = "/app", .created = 1, .type = exact});
  add({"b/greedy", "/(a-very-long-alternative|.*)", {kRegex}, 2});
  add({.name = "b/canary",
       .path = "/app",
       .annotations = {{"canary", "true"}, {"canary-weight", "100"}},
       .type = exact});
  EXPECT_EQ(owner("/app"), "a/site");
  EXPECT_EQ(owner("/APP"), "b/greedy");
  EXPECT_FALSE(policy("/app").canary);
  EXPECT_THAT(findings("b/canary", Verdict::broken), HasSubstr("canary"));
}

TEST_F(Tenants, NothingUndercutsAProtectedPath) {
  add({"a/admin", "/admin", {kProtected}, 1});
  for (const uint32_t created : {1, 2}) {
    for (const Spec& thief :
         {Spec{"b/thief", "/admin/x"}, Spec{"b/thief", "/admin"}, Spec{"b/thief", "/admin/x", {kProtected}},
          Spec{"b/thief", "/admin/x", {}, 0, exact}, Spec{"b/thief", "/admin/", {}, 0, implementation_specific},
          Spec{"b/thief", "/ADMIN/.*", {kRegex}}, Spec{"b/thief", "/zzzzzzzzzz|/admin/x", {kRegex}},
          Spec{"b/thief", "//%61dmin/./x"}}) {
      Spec aged = thief;
      aged.created = created;
      add(aged);
      EXPECT_EQ(owner("/admin/x"), "a/admin") << thief.path;
    }
  }
  EXPECT_THAT(findings("b/thief", Verdict::broken), HasSubstr("protected path of another namespace"));
  add({"b/thief", "/administrator", {}, 2});
  add({"a/public", "/admin/public", {}, 3});
  EXPECT_EQ(owner("/administrator"), "b/thief");
  EXPECT_EQ(owner("/admin/public"), "a/public");
}

TEST_F(Tenants, CopyOfAProtectedPatternLosesThoughTheOriginalIsTriedLate) {
  add({"a/wide", "/(.*)/a-longer-text", {kRegex}, 1});
  add({"a/admin", "/admin/(.*)", {kProtected}, 1});
  add({"b/thief", "/admin/(.*)", {kRegex, kProtected}, 2});
  EXPECT_EQ(owner("/admin/x"), "a/admin");
}

TEST_F(Tenants, ProtectionIsNoWayToTakeOverEarlierPaths) {
  add({"a/app", "/app", {}, 1});
  add({"b/root", "/", {kProtected}, 2});
  add({"a/later", "/app/later", {}, 3});
  EXPECT_EQ(owner("/app"), "a/app");
  EXPECT_EQ(owner("/app/later"), "a/later");
  EXPECT_THAT(findings("b/root", Verdict::unsupported), HasSubstr("do not cover app.test/app"));
}

TEST_F(Tenants, ProtectedRootGoesByWhenEachNamespaceCame) {
  add({"a/app", "/app", {}, 1});
  add({"b/root", "/", {kProtected}, 2});
  add({"a/acme", "/.well-known/acme-challenge/token", {}, 3});
  add({"c/app", "/c", {}, 3});
  EXPECT_EQ(owner("/.well-known/acme-challenge/token"), "a/acme");
  EXPECT_EQ(owner("/c"), "b/root");
  add({"a/root", "/", {kProtected}, 4});
  EXPECT_EQ(owner("/c"), "a/root");
}

TEST_F(Tenants, EarlierNamespacesPathUnderAProtectedOneIsClosed) {
  add({"a/admin", "/admin", {kProtected}, 2});
  for (const Spec& old : {Spec{"b/old", "/admin/x", {}, 1}, Spec{"b/old", "/admin/x", {kProtected}, 1},
                          Spec{"b/old", "/admin/(x|z)", {kRegex}, 1}, Spec{"b/old", "/admin/(x)\\1?", {kRegex}, 1}}) {
    add(old);
    EXPECT_THAT(policy("/admin/x").closed, HasSubstr("go to neither")) << old.path;
    EXPECT_FALSE(route("/admin/x")->backend);
    EXPECT_EQ(owner("/admin/y"), "a/admin");
    for (const char* name : {"a/admin", "b/old"}) EXPECT_THAT(findings(name, Verdict::closed), HasSubstr("neither"));
  }
  add({"b/old", "/admin", {}, 1});
  add({"b/deeper", "/admin/x", {}, 3});
  for (const char* url : {"/admin", "/admin/x"}) EXPECT_NE(policy(url).closed, "") << url;
  store.erase(kube::Kind::ingress, key_of("a/admin"));
  EXPECT_EQ(policy("/admin/x").closed, "");
}

TEST_F(Tenants, OnlyWhatAProtectedPatternSharesIsClosed) {
  add({"a/api", "/api/v1", {}, 1});
  add({"b/secrets", "/api/(.*)/secret", {kRegex, kProtected}, 2});
  EXPECT_NE(policy("/api/v1/secret").closed, "");
  EXPECT_EQ(owner("/api/v1/open"), "a/api");
  EXPECT_EQ(policy("/api/v1/open").closed, "");
  EXPECT_EQ(owner("/api/v10/secret"), "b/secrets");
}

TEST_F(Tenants, PrefixComesBeforeTheSamePathAsText) {
  add({"a/open", "/admin", {}, 1, implementation_specific});
  add({"a/admin", "/admin/", {kProtected}, 2});
  EXPECT_EQ(owner("/admin/x"), "a/admin");
  EXPECT_EQ(owner("/administrator"), "a/open");
}

TEST_F(Tenants, TlsNameOfAHostThatOnlyOthersRouteIsIgnored) {
  add_secret("a/tls", key_pair("*.x.test"));
  add_secret("b/tls", key_pair("app.x.test"));
  add_service("b/app");
  kube::Ingress other = make_ingress({.name = "b/other", .host = "other.test"});
  other.tls = {{{kube::Text("app.x.test")}, kube::Text("tls")}};
  store.put(other);
  ASSERT_TRUE(secure("app.x.test")->offer.certificate);
  add({.name = "a/wild", .created = 1, .host = "*.x.test", .tls_secret = "tls"});
  EXPECT_EQ(secure("app.x.test"), secure("*.x.test"));
  EXPECT_THAT(findings("b/other", Verdict::unsupported), HasSubstr("another namespace routes app.x.test"));
  store.erase(kube::Kind::ingress, key_of("a/wild"));
  EXPECT_EQ(findings("b/other", Verdict::unsupported), "");
  add({.name = "a/exact", .created = 1, .host = "app.x.test"});
  EXPECT_FALSE(secure("app.x.test"));
}

TEST_F(Tenants, ProtectedWildcardKeepsItsNamesFromLaterNamespaces) {
  options.enable_ssl_passthrough = true;
  add_secret("a/tls", key_pair("*.test"));
  add_secret("b/tls", key_pair("app.test"));
  const Spec open{.name = "a/wild", .created = 1, .host = "*.test", .tls_secret = "tls"};
  Spec guarded = open;
  guarded.annotations = {kProtected};
  for (const Spec& later :
       {Spec{"b/later", "/", {}, 2}, Spec{"b/later", "/", {kProtected, {"server-alias", "b.example"}}, 2},
        Spec{.name = "b/later", .annotations = {{"ssl-passthrough", "true"}}, .created = 2, .tls_secret = "tls"},
        Spec{.name = "b/later", .annotations = {{"server-alias", "app.test"}}, .created = 2, .host = "b.example"},
        Spec{.name = "b/later",
             .annotations = {{"from-to-www-redirect", "true"}},
             .created = 2,
             .host = "www.app.test"}}) {
    add(open);
    add(later);
    EXPECT_EQ(owner("/"), "b/later");
    EXPECT_EQ(findings("b/later", Verdict::broken), "");
    add(guarded);
    EXPECT_EQ(owner("/"), "a/wild");
    EXPECT_EQ(secure(), secure("*.test"));
    EXPECT_THAT(findings("b/later", Verdict::broken), HasSubstr("under *.test, which namespace a protects"));
  }
  store.erase(kube::Kind::ingress, key_of("a/wild"));
  EXPECT_EQ(owner("/"), "b/later");
}

TEST_F(Tenants, AliasOfAKeptNameChangesAsTheWildcardGoes) {
  add({.name = "a/wild", .annotations = {kProtected}, .created = 1, .host = "*.test"});
  add({"b/later", "/", {{"server-alias", "b.example"}}, 2});
  add({.name = "c/brief", .host = "b.example"});
  update();
  for (const char* name : {"a/wild", "c/brief"}) store.erase(kube::Kind::ingress, key_of(name));
  EXPECT_EQ(owner("b.example/"), "b/later");
}

TEST_F(Tenants, ProtectedWildcardTakesNoNameThatIsAsOldOrThatItsNamespaceGivesUp) {
  add({.name = "a/wild", .annotations = {kProtected}, .created = 1, .host = "*.test"});
  add({.name = "a/own", .created = 2, .host = "own.test"});
  add({.name = "b/as-old", .created = 1, .host = "old.test"});
  add({.name = "b/deeper", .created = 2, .host = "deep.er.test"});
  add({"b/later", "/", {}, 2});
  EXPECT_EQ(owner("own.test/"), "a/own");
  EXPECT_EQ(owner("old.test/"), "b/as-old");
  EXPECT_EQ(owner("deep.er.test/"), "b/deeper");
  EXPECT_EQ(owner("/"), "a/wild");
  kube::Ingress gift = make_ingress({"a/gift", "/", {}, 3});
  gift.rules[0].paths.clear();
  store.put(gift);
  EXPECT_EQ(owner("/"), "b/later");
  EXPECT_EQ(findings("b/later", Verdict::broken), "");
}

TEST_F(Tenants, GuestDoesNotDisplaceAWildcardCertificate) {
  add_secret("b/tls", key_pair("app.test"));
  add({"a/site", "/", {}, 1});
  add({.name = "b/guest", .path = "/b", .created = 2, .tls_secret = "tls"});
  EXPECT_TRUE(secure()->offer.certificate);
  add({.name = "a/wild", .created = 3, .host = "*.test", .tls_secret = "tls"});
  for (int rotation = 0; rotation < 2; ++rotation) {
    add_secret("a/tls", key_pair("*.test"));
    const auto wildcard = secure("*.test")->offer.certificate;
    ASSERT_TRUE(wildcard);
    EXPECT_EQ(secure()->offer.certificate, wildcard);
  }
}

TEST_F(Tenants, EveryClientAuthorityOfAHostIsAnnounced) {
  add_secret("a/ca", key_pair("one"));
  add_secret("b/ca", key_pair("two"));
  add({"a/site", "/a", {kClientCa}});
  add({"a/same", "/same", {kClientCa}});
  add({"b/site", "/b", {kClientCa}});
  const net::Owned<SSL_CTX> context(SSL_CTX_new(TLS_server_method()));
  const net::Owned<SSL> ssl(SSL_new(context.get()));
  secure()->offer.client_authorities->announce_on(ssl.get());
  EXPECT_EQ(sk_X509_NAME_num(SSL_get_client_CA_list(ssl.get())), 2);
  EXPECT_NE(policy("/a").client_certificate->authorities, policy("/b").client_certificate->authorities);
}

TEST_F(Tenants, HostWideSettingsOfALaterNamespaceSpareTheEarlier) {
  options.enable_ssl_passthrough = true;
  add_secret("b/ca", key_pair("app.test"));
  add({"a/site", "/", {}, 1});
  const proxy::RoutePointer before = route("/");
  for (const auto& wish : {kClientCa,
                           {"auth-tls-secret", "missing"},
                           {"server-snippet", "deny all;"},
                           {"app-root", "/b"},
                           {"ssl-passthrough", "true"},
                           {"ssl-ciphers", "AES128-SHA"}}) {
    add({.name = "b/guest", .path = "/b", .annotations = {wish}, .created = 2, .tls_secret = "ca"});
    EXPECT_EQ(route("/"), before) << wish.first;
    EXPECT_FALSE(secure()->passthrough);
    EXPECT_EQ(secure()->offer.ciphers, "");
  }
  add({"b/guest", "/b", {kClientCa}, 2});
  EXPECT_TRUE(policy("/b").client_certificate);
}

TEST_F(Tenants, WildcardCertificateDoesNotDisplaceTheDefaultThatAHostAskedFor) {
  kube::Ingress site = make_ingress({"a/site"});
  site.tls = {{{kube::Text("app.test")}, {}}};
  store.put(site);
  add_secret("b/tls", key_pair("*.test"));
  add({.name = "b/wild", .host = "*.test", .tls_secret = "tls"});
  EXPECT_FALSE(secure()->offer.certificate);
  EXPECT_TRUE(secure("other.test")->offer.certificate);
}

TEST_F(Tenants, ServerSnippetClosesItsNamespacesRoutesOnTheHost) {
  add({"a/snippet", "/one", {{"server-snippet", "deny all;"}}});
  add({"a/sibling", "/two"});
  EXPECT_NE(policy("/two").closed, "");
  EXPECT_THAT(findings("a/sibling", Verdict::closed), HasSubstr("a/snippet"));
}

TEST_F(Tenants, ClientCertificateHoldsOnEveryRouteOfTheHostAndItsAliases) {
  options.default_backend_service = "a/app";
  add_secret("a/ca", key_pair("ca"));
  add_secret("b/ca", key_pair("ca"));
  add({"a/site", "/site", {kClientCa}, 1});
  add({"a/sibling", "/sibling", {{"server-alias", "alias.test"}}, 0});
  add({"b/guest", "/guest", {kClientCa, {"auth-tls-verify-client", "optional_no_ca"}}, 2});
  const auto rule = policy("/site").client_certificate;
  ASSERT_TRUE(rule);
  for (const char* url : {"/sibling", "/guest", "/unmatched", "alias.test/site", "alias.test/sibling"}) {
    EXPECT_EQ(policy(url).client_certificate, rule) << url;
  }
  EXPECT_TRUE(secure("alias.test")->offer.client_authorities);
  EXPECT_EQ(secure("alias.test")->offer.client_authorities, secure()->offer.client_authorities);
  store.erase(kube::Kind::secret, key_of("a/ca"));
  for (const char* url : {"/site", "/sibling", "/guest", "alias.test/sibling"}) {
    EXPECT_NE(policy(url).closed, "") << url;
    EXPECT_EQ(policy(url).closed_status, 403) << url;
  }
}

TEST_F(Tenants, AliasNeitherTakesNorCopiesAnothersRoutes) {
  add({.name = "a/taken", .created = 5, .host = "taken.test"});
  add({"a/site", "/a"});
  add({"b/site", "/b", {{"server-alias", "taken.test, free.test"}}});
  EXPECT_EQ(owner("taken.test/b"), "a/taken");
  EXPECT_EQ(owner("free.test/b"), "b/site");
  EXPECT_EQ(owner("free.test/a"), "none");
  store.erase(kube::Kind::ingress, key_of("a/taken"));
  EXPECT_EQ(owner("taken.test/b"), "b/site");
}

// Whatever a later namespace adds, a request that met a protected route still meets it or is closed, and no request
// moves from one route of the earlier namespace to another.
RC_GTEST_FIXTURE_PROP(Tenants, LaterNamespaceChangesNoProtectedRequest, ()) {
  const std::vector<std::string> paths = {"/",      "/a",     "/a/",     "/a/b",    "/ab",        "/A/b",
                                          "/a/b/c", "/(a|b)", "/a/(.*)", "/(.*)/c", "/a(/|$)(.*)"};
  const std::vector<std::string> requests = {"/", "/a", "/a/", "/a/b", "/ab", "/A/b", "/a/b/c", "/b", "/b/c", "/a/c"};
  const auto add_some = [&](const std::string& ns, uint32_t from) {
    for (int count = *rc::gen::inRange(1, 5); count > 0; --count) {
      Spec spec{ns + "/n" + std::to_string(count),
                *rc::gen::elementOf(paths),
                {},
                from + *rc::gen::inRange(0U, 3U),
                *rc::gen::element(exact, prefix, implementation_specific)};
      if (*rc::gen::arbitrary<bool>()) spec.annotations.insert(kProtected);
      if (*rc::gen::inRange(0, 4) == 0) spec.annotations.insert(kRegex);
      add(spec);
    }
  };
  add_some("a", 0);
  std::map<std::string, std::pair<std::string, bool>> before;
  for (const std::string& request : requests)
    before[request] = {owner(request), route(request) && policy(request).allowed};
  add_some("b", 10);
  add_some("c", 10);
  for (const std::string& request : requests) {
    RC_LOG() << request << "\n";
    const auto& [first_owner, was_protected] = before[request];
    if (route(request) && !policy(request).closed.empty()) continue;
    if (was_protected || owner(request).starts_with("a/")) RC_ASSERT(owner(request) == first_owner);
  }
}

}  // namespace
}  // namespace fairlead::ingress::testing
