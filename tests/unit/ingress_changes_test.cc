#include <gmock/gmock.h>

#include "ingress_world.h"

namespace fairlead::ingress::testing {
namespace {

using ::testing::HasSubstr;
using Changes = World;

std::map<std::string, std::string> basic_auth(const std::string& secret) {
  return {{"auth-type", "basic"}, {"auth-secret", secret}};
}

size_t fresh_problems(const Translator::News& news) {
  size_t count = news.fresh_global_problems.size();
  for (const auto& ingress : news.ingresses) count += ingress.fresh.size();
  return count;
}

TEST_F(Changes, OnlyWhatIsTouchedIsMadeAgain) {
  add_service("a/other");
  add({"a/one", "/one", {{"proxy-body-size", "1m"}}});
  add({.name = "a/two", .path = "/two", .service = "other"});
  add({.name = "b/far", .annotations = {{"proxy-body-size", "1m"}}, .host = "far.test"});
  const proxy::RoutePointer one = route("/one");
  const auto far = *table().hosts.find("far.test");
  EXPECT_EQ(one->policy, route("far.test/")->policy);

  add_service("a/other", "10.0.0.2");
  EXPECT_EQ(update().ingresses.size(), 1);
  EXPECT_EQ(backend("/two").addresses.at(0).text(), "10.0.0.2:8080");
  EXPECT_EQ(route("/one"), one);
  EXPECT_EQ(*table().hosts.find("far.test"), far);

  add({"a/one", "/moved"});
  EXPECT_EQ(route("/moved")->backend, one->backend);
  add_service("a/unused");
  EXPECT_FALSE(update().table_changed);
}

TEST_F(Changes, ProblemIsToldOnceUntilItGoesAndReturns) {
  add({"a/site", "/", {{"configuration-snippet", "deny all;"}}});
  EXPECT_EQ(fresh_problems(update()), 1);
  add_service("a/app", "10.0.0.2");
  add({"a/other", "/other"});
  EXPECT_EQ(fresh_problems(update()), 0);
  add({"a/site"});
  update();
  add({"a/site", "/", {{"configuration-snippet", "deny all;"}}});
  EXPECT_EQ(fresh_problems(update()), 1);
}

TEST_F(Changes, CertificateSurvivesABadUpdateButNotDeletion) {
  add_secret("a/tls", key_pair("app.test"));
  add({.name = "a/site", .tls_secret = "tls"});
  const auto first = secure()->offer.certificate;
  add_secret("a/tls", {{"tls.crt", "junk"}, {"tls.key", "junk"}});
  EXPECT_EQ(secure()->offer.certificate, first);
  add_secret("a/tls", key_pair("app.test"));
  EXPECT_NE(secure()->offer.certificate, first);
  store.erase(kube::Kind::secret, key_of("a/tls"));
  EXPECT_FALSE(secure()->offer.certificate);
}

class SlowSecrets : public World {
 protected:
  SlowSecrets() {
    store.on_demand = [](kube::Kind, const kube::Key&) {};
  }
};

TEST_F(SlowSecrets, NewProtectedRouteIsClosedMeanwhileAndNotReported) {
  add({"a/root"});
  add({"a/admin", "/admin", basic_auth("users")});
  EXPECT_EQ(fresh_problems(update()), 0);
  EXPECT_NE(policy("/admin").closed, "");
  add_secret("a/users", {{"auth", "ann:{PLAIN}one"}});
  EXPECT_TRUE(policy("/admin").basic_auth);
  EXPECT_FALSE(translator->waiting());
}

TEST_F(SlowSecrets, ProtectedRouteServesOnAndFollowsItsEndpoints) {
  add({"a/site", "/", basic_auth("first")});
  update();
  add_secret("a/first", {{"auth", "ann:{PLAIN}one"}});
  update();
  add({"a/site", "/", basic_auth("second")});
  add_service("a/app", "10.0.0.2");
  update();
  for (int i = 0; i < 5; ++i) translator->tick();
  EXPECT_EQ(policy().closed, "");
  EXPECT_TRUE(policy().basic_auth->hashes->contains("ann"));
  EXPECT_EQ(backend().addresses.at(0).text(), "10.0.0.2:8080");
  add_secret("a/second", {{"auth", "bob:{PLAIN}two"}});
  EXPECT_TRUE(policy().basic_auth->hashes->contains("bob"));
  store.forget_if_released(kube::Kind::secret, key_of("a/first"));
  EXPECT_FALSE(store.find<kube::Secret>("a", "first"));
}

TEST_F(SlowSecrets, PasswordFileIsParsedOnceForEachVersion) {
  const auto add_with_realm = [this](const std::string& name) {
    Spec spec{"a/" + name, "/" + name, basic_auth("users")};
    spec.annotations["auth-realm"] = name;
    add(spec);
  };
  const auto users_at = [this](const std::string& path) { return policy(path).basic_auth->hashes; };
  add_with_realm("one");
  add_with_realm("two");
  update();
  add_secret("a/users", {{"auth", "ann:{PLAIN}one\nbad"}});
  std::weak_ptr<const policy::BasicAuth::Hashes> parsed = users_at("/one");
  add_with_realm("later");
  EXPECT_EQ(users_at("/two"), parsed.lock());
  EXPECT_EQ(users_at("/later"), parsed.lock());
  EXPECT_EQ(policy("/two").basic_auth->realm, "two");
  EXPECT_THAT(findings("a/later", Verdict::unsupported), HasSubstr("Secret a/users: a line is not USER:HASH"));

  add_secret("a/users", {{"auth", "bob:{PLAIN}two"}});
  EXPECT_EQ(*users_at("/one"), (policy::BasicAuth::Hashes{{"bob", "{PLAIN}two"}}));
  EXPECT_EQ(users_at("/one"), users_at("/two"));
  EXPECT_TRUE(parsed.expired());

  parsed = users_at("/one");
  for (const char* name : {"a/one", "a/two", "a/later"}) store.erase(kube::Kind::ingress, key_of(name));
  update();
  EXPECT_TRUE(parsed.expired());
}

TEST_F(SlowSecrets, OpenRouteDoesNotStayOpenForASecretThatNeverComes) {
  add({"a/site"});
  update();
  add({"a/site", "/", basic_auth("users")});
  EXPECT_EQ(policy().closed, "");
  translator->tick();
  EXPECT_EQ(fresh_problems(translator->tick()), 1);
  EXPECT_THAT(policy().closed, HasSubstr("has not yet come"));
}

TEST_F(SlowSecrets, IngressCanGoWhileItWaits) {
  add({.name = "a/site", .tls_secret = "tls"});
  EXPECT_EQ(owner("/"), "none");
  store.erase(kube::Kind::ingress, key_of("a/site"));
  EXPECT_FALSE(update().ingresses.at(0).is_ours);
  EXPECT_FALSE(translator->waiting());
  store.forget_if_released(kube::Kind::secret, key_of("a/tls"));
  EXPECT_FALSE(store.any_pending());
}

}  // namespace
}  // namespace fairlead::ingress::testing
