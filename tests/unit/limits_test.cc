#include <gmock/gmock.h>

#include <format>

#include "ingress_world.h"
#include "kube/manifest.h"
#include "kube/node.h"
#include "kube_support.h"
#include "net/crowding.h"
#include "tunnel/ledger.h"

namespace fairlead::ingress::testing {
namespace {

using ::testing::HasSubstr;
using Limits = World;

// `{0}` is the number of the copy.
std::string numbered(size_t count, std::string_view form, std::string_view separator = ",") {
  std::string text;
  for (size_t i = 0; i < count; ++i)
    text.append(i > 0 ? separator : "").append(std::vformat(form, std::make_format_args(i)));
  return text;
}

std::string ingress_json(const std::string& rules, const std::string& tls = "", const std::string& note = "") {
  return std::format(R"({{"apiVersion":"networking.k8s.io/v1","kind":"Ingress","spec":{{"rules":[{}],"tls":[{}]}},)"
                     R"("metadata":{{"name":"big","annotations":{{"a/note":"{}"}}}}}})",
                     rules, tls, note);
}

kube::Ingress decoded_ingress(const std::string& json) {
  return std::get<kube::Ingress>(kube::parse_manifest(json, "f").objects.at(0));
}

TEST(DocumentLimits, AMillionValuesInEachItemOfAList) {
  kube::NodeBuilder builder;
  builder.on_item = [](const kube::Node&, const kube::Node&) {};
  builder.open(kube::Node::Type::map, 1);
  builder.add({.type = kube::Node::Type::scalar, .text = "items"});
  builder.open(kube::Node::Type::list, 1);
  builder.open(kube::Node::Type::list, 1);
  builder.add({});
  builder.close();
  builder.open(kube::Node::Type::list, 1);
  for (size_t i = 0; i < 1'000'000; ++i) builder.add({});
  EXPECT_THAT(kube::error_of([&] { builder.add({}); }), HasSubstr("more than a million values"));
}

TEST(DocumentLimits, AHundredLevels) {
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_FALSE(kube::parse_json(nested(100)).is_null());
  EXPECT_TRUE(kube::parse_json(nested(101)).is_null());
}

TEST(DocumentLimits, YamlIsNotScannedAheadWithoutEnd) {
  EXPECT_THAT(kube::parse_manifest("a: 1\nb: '" + std::string(1'100'000, '[') + "'", "f").problems.at(0).text(),
              HasSubstr("f:2: one value has more than a million brackets"));
}

TEST(DocumentLimits, AHundredProblemsInAFile) {
  const auto problems = kube::parse_manifest(numbered(500, "metadata: {}", "\n---\n"), "f").problems;
  ASSERT_EQ(problems.size(), 101);
  EXPECT_EQ(problems.back().text(), "f:201: there are more problems from here on");
}

TEST(DocumentLimits, ASelectorMayBeLongerThanOtherLists) {
  const auto problem_with = [](size_t values) {
    const std::string gateway =
        "{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: a}, spec: {gatewayClassName: a, "
        "listeners: [{name: a, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: Selector, selector: "
        "{matchExpressions: [{key: a, operator: In, values: [" +
        numbered(values, "n{}") + "]}]}}}}]}}";
    return meta_of(kube::parse_manifest(gateway, "f").objects.at(0)).problem.str();
  };
  EXPECT_EQ(problem_with(16384), "");
  EXPECT_THAT(problem_with(16385), HasSubstr("more than 16384 items"));
}

TEST(IngressLimits, Rules) {
  EXPECT_EQ(decoded_ingress(ingress_json(numbered(5000, R"({{"host":"h{}"}})"))).problem, "");
  const kube::Ingress over = decoded_ingress(ingress_json(numbered(5001, R"({{"host":"h{}"}})")));
  EXPECT_THAT(over.problem.str(), HasSubstr("spec.rules has more than 5,000 items"));
  EXPECT_EQ(over.rules.size(), 5000);
}

TEST(IngressLimits, TlsAndAnnotations) {
  EXPECT_EQ(decoded_ingress(ingress_json("{}", numbered(1000, "{{}}"))).problem, "");
  EXPECT_THAT(decoded_ingress(ingress_json("{}", numbered(1001, "{{}}"))).problem.str(),
              HasSubstr("spec.tls has more"));
  const std::string note(64 * 1024, 'x');
  EXPECT_EQ(decoded_ingress(ingress_json(numbered(1024, "{{}}"), "", note)).problem, "");
  const kube::Ingress over = decoded_ingress(ingress_json(numbered(1025, "{{}}"), "", note));
  EXPECT_THAT(over.problem.str(), HasSubstr("more than 64 MiB"));
  EXPECT_FALSE(over.annotations.find("a/note"));
}

TEST_F(Limits, TlsItemsAreNotKeptForEachHost) {
  add_manifest(ingress_json(numbered(50, R"({{"host":"h{}"}})"), numbered(50, R"({{"secretName":"s{}"}})")));
  update();
  EXPECT_EQ(translator->find({kube::Text("default"), kube::Text("big")})->names.size(), 100);
}

TEST_F(Limits, Aliases) {
  add({"a/web", "/", {{"server-alias", numbered(1000, "a{}.test")}}});
  EXPECT_EQ(owner("a999.test/"), "a/web");
  add({"a/web", "/", {{"server-alias", numbered(1001, "a{}.test")}}});
  EXPECT_THAT(findings("a/web", Verdict::unsupported), HasSubstr("the most is 1000"));
  EXPECT_EQ(owner("/"), "a/web");
}

TEST_F(Limits, HeadersFromAConfigMapAreNotCopiedWithoutEnd) {
  add_service("default/app");
  add_manifest("{apiVersion: v1, kind: ConfigMap, metadata: {name: big}, data: {A: " + std::string(64 * 1024 - 1, 'x') +
               "}}");
  for (const size_t paths : {1023, 1024}) {
    add_manifest(
        "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web, annotations: "
        "{nginx.ingress.kubernetes.io/custom-headers: big}}, spec: {rules: [{host: app.test, http: {paths: [" +
        numbered(paths, "{{path: /{}, backend: {{service: {{name: app, port: {{number: 80}}}}}}}}") + "]}}]}}");
    EXPECT_EQ(policy("/1").closed.contains("more than 64 MiB"), paths == 1024) << policy("/1").closed;
  }
}

TEST_F(Limits, ASecretIsCopiedOnceHoweverOftenItIsNamed) {
  add_secret("a/big", {{"padding", std::string(1000, 'x')}});
  Resources resources{options, store, {}};
  Lookup lookup(resources, kube::Text("a"));
  for (int i = 0; i < 100; ++i) lookup.secret("big");
  EXPECT_THAT(lookup.contents().bytes().size(), ::testing::AllOf(::testing::Gt(1000), ::testing::Lt(2000)));
}

TEST_F(Limits, ALargeServiceIsFollowedOnEveryPath) {
  add({"a/one", "/one"});
  add({"a/two", "/two"});
  add({"a/grpc", "/grpc", {{"backend-protocol", "GRPC"}}});
  for (const size_t count : {100, 200, 1}) {
    add_manifest(
        "{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, ports: [{name: web, port: 80}], "
        "metadata: {name: more, namespace: a, labels: {kubernetes.io/service-name: app}}, endpoints: [" +
        numbered(count, "{{addresses: [10.1.0.{}]}}") + "]}");
    for (const char* path : {"/one", "/two", "/grpc"}) EXPECT_EQ(backend(path).addresses.size(), count + 1) << path;
    EXPECT_EQ(backend("/one").hint, client::Protocol::negotiated);
    EXPECT_EQ(backend("/grpc").hint, client::Protocol::http2);
  }
}

TEST_F(Limits, AHundredProblemsOfAnIngressAreTold) {
  Spec spec{"a/web", "/", {{"allowlist-source-range", "wrong"}}};
  for (int i = 0; i < 500; ++i) spec.annotations[std::format("a{}", i)] = "";
  add(spec);
  const Findings told = update().ingresses.at(0).fresh;
  ASSERT_EQ(told.size(), 101);
  EXPECT_EQ(told.front().verdict, Verdict::closed);
}

TEST_F(Limits, APathThatIsDisputedTooOftenIsClosedOnce) {
  add({"a/old", "/shop/cart", {}, 1});
  for (int i = 0; i < 40; ++i) {
    add({std::format("b/new{}", i),
         std::format("/sh(x|y){}", i),
         {{"use-regex", "true"}, {"allowlist-source-range", "10.0.0.0/8"}},
         2,
         kube::PathType::implementation_specific});
  }
  EXPECT_THAT(policy("/shop/cart").closed, HasSubstr("go to neither"));
  EXPECT_EQ((*table().hosts.find("app.test"))->routes().size(), 1 + 17 + 40);
}

TEST(PatternLimits, FourKiB) {
  const std::string longest(4096, 'a');
  EXPECT_EQ(policy::Regex(longest, policy::Regex::Use::whole).match(longest), policy::Regex::Outcome::yes);
  EXPECT_THROW(policy::Regex(longest + 'a', policy::Regex::Use::whole), std::invalid_argument);
  // Too long for machine code, and metered all the same.
  const policy::Regex costly("(a+)+(b|" + std::string(2000, 'c') + ")$", policy::Regex::Use::path);
  EXPECT_EQ(costly.match(std::string(60, 'a') + "!b"), policy::Regex::Outcome::too_costly);
}

TEST(TunnelLimits, WideWindows) {
  tunnel::Ledger ledger;
  const auto take_all = [&](const std::string& user, bool for_arrived_bytes) {
    size_t count = 0;
    while (count < 100 && ledger.widen(user, for_arrived_bytes)) ++count;
    return count;
  };
  for (int user = 0; user < 16; ++user) EXPECT_EQ(take_all(std::to_string(user), false), 32);
  EXPECT_EQ(take_all("late", false), 0);
  ledger.narrow("0", 3);
  EXPECT_EQ(take_all("late", false), 3);
  EXPECT_EQ(take_all("1", true), 32);
}

TEST(Crowding, TheClientWithMostLosesItsOldestAndAnIpv6NetworkIsOneClient) {
  std::vector<net::Address> waiting;
  for (const char* ip : {"10.0.0.1", "10.0.0.2", "10.0.0.2", "fd00::1", "fd00::2", "fd00::3", "fd00:1::1"})
    waiting.push_back(net::Address::parse_ip(ip).value_or(net::Address{}));
  EXPECT_EQ(net::first_of_greediest(waiting, std::identity())->ip_text(), "fd00::1");
  waiting.resize(5);
  EXPECT_EQ(net::first_of_greediest(waiting, std::identity()), waiting.begin() + 1);
}

}  // namespace
}  // namespace fairlead::ingress::testing
