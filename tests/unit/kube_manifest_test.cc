#include <gmock/gmock.h>

#include "kube/json_splitter.h"
#include "kube/manifest.h"
#include "kube/store.h"
#include "kube_support.h"

namespace fairlead::kube {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string ingress_yaml() {
  return R"(apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  creationTimestamp: "2024-05-01T14:00:00+02:00"
  annotations:
    b/verify: on
    a/version: 1.10
    kubectl.kubernetes.io/last-applied-configuration: "{}"
spec:
  tls: [{hosts: [Example.com], secretName: cert}]
  rules:
    - host: Example.com
      http:
        paths:
          - path: /app
            pathType: Prefix
            backend: {service: {name: app, port: {number: 80}}}
)";
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

template <typename T>
T only(const std::string& text) {
  const Manifest manifest = parse_manifest(text, "f");
  EXPECT_TRUE(manifest.problems.empty()) << manifest.problems[0].text();
  EXPECT_EQ(manifest.objects.size(), 1);
  return std::get<T>(manifest.objects.at(0));
}

std::string problems_in(const std::string& text, const std::string& file = "f") {
  const Manifest manifest = parse_manifest(text, file);
  std::string all;
  for (const Problem& problem : manifest.problems) all += problem.text() + '\n';
  for (const Object& object : manifest.objects) {
    if (!meta_of(object).problem.empty()) all += problem_of(kind_of(object), meta_of(object)).text() + '\n';
  }
  return all;
}

TEST(Manifest, ReadsAnIngressAndKeepsTextAsWritten) {
  const auto ingress = only<Ingress>("# Source: chart\n---\n" + ingress_yaml());
  EXPECT_EQ(ingress.key().text(), "default/web");
  EXPECT_EQ(ingress.origin.text(), "f:3");
  EXPECT_EQ(ingress.created, 1714564800);
  EXPECT_THAT(ingress.annotations.entries,
              ElementsAre(Pairs::Pair("a/version", "1.10"), Pairs::Pair("b/verify", "on")));
  EXPECT_THAT(ingress.rules,
              ElementsAre(IngressRule{Text("example.com"), {{Text("/app"), {Text("app"), {}, 80}, PathType::prefix}}}));
  EXPECT_THAT(ingress.tls, ElementsAre(IngressTls{{Text("example.com")}, Text("cert")}));
}

TEST(Manifest, HowAFileWasSavedDoesNotMatter) {
  std::string utf16 = "\xff\xfe";
  for (const char c : ingress_yaml()) utf16 += {c, '\0'};
  for (const std::string& text :
       {replaced(ingress_yaml(), "\n", "\r\n"), "\xef\xbb\xbf" + ingress_yaml(), utf16,
        ingress_yaml().substr(0, ingress_yaml().size() - 1),
        "---\n---\n# nothing\n---\n" + ingress_yaml() + "---\n...\n",
        "Pulled: chart:1\nDigest: sha256:0\n---\n" + ingress_yaml(),
        "apiVersion: v1\nitems:\n- " + replaced(ingress_yaml(), "\n", "\n  ") + "\nkind: List\n"}) {
    EXPECT_EQ(only<Ingress>(text), only<Ingress>(ingress_yaml())) << text;
  }
}

TEST(Manifest, ReadsJsonListsAndStreams) {
  const std::string list = R"({"kind": "ConfigMapList", "apiVersion": "v1", "items": [
	{"metadata": {"name": "a"}, "data": {"k": "\ud83d\ude00\/"}}]})";
  EXPECT_EQ(*only<ConfigMap>(list).data.find("k"), "\xf0\x9f\x98\x80/");
  EXPECT_EQ(only<ConfigMap>(list).origin.line, 2);
  EXPECT_EQ(parse_manifest("\xef\xbb\xbf" + list + '\n' + list, "f.json").objects.size(), 2);
  EXPECT_EQ(only<Service>("{apiVersion: v1, kind: Service, metadata: {name: flow}}").name, "flow");
}

TEST(Manifest, ReadsTheOldIngressForm) {
  const auto ingress = only<Ingress>(
      "apiVersion: extensions/v1beta1\nkind: Ingress\nmetadata: {name: old}\n"
      "spec: {backend: {serviceName: api, servicePort: https}}");
  EXPECT_EQ(ingress.old_api_version, "extensions/v1beta1");
  EXPECT_EQ(ingress.default_backend, (IngressBackend{Text("api"), Text("https")}));
  EXPECT_EQ(ingress.problem, "");
}

TEST(Manifest, StringDataWinsAndMergeKeysWork) {
  const auto secret = only<Secret>(
      "apiVersion: v1\nkind: Secret\nmetadata: {name: s, labels: &shared {b: merged, c: merged}}\n"
      "data: {a: \"b25\\nl\", b: b25l}\nstringData: {c: own, <<: *shared}");
  EXPECT_THAT(secret.data.entries,
              ElementsAre(Pairs::Pair("a", "one"), Pairs::Pair("b", "merged"), Pairs::Pair("c", "own")));
}

TEST(Manifest, ReadsEndpointConditions) {
  const auto slice = only<EndpointSlice>(R"(apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: s, labels: {kubernetes.io/service-name: app}}
ports: [{name: dns, port: 53, protocol: UDP}, {name: web, port: 8080, appProtocol: kubernetes.io/h2c}]
endpoints:
  - {addresses: [10.0.0.2], conditions: {ready: False, serving: true, terminating: true}}
  - {addresses: [10.0.0.1]})");
  EXPECT_THAT(slice.ports, ElementsAre(Port{Text("web"), Text("kubernetes.io/h2c"), 8080}));
  EXPECT_THAT(slice.endpoints,
              ElementsAre(Endpoint{net::Address::parse_ip("10.0.0.1").value_or(net::Address()), true},
                          Endpoint{net::Address::parse_ip("10.0.0.2").value_or(net::Address()), false}));
}

TEST(Manifest, PassesOverOtherKinds) {
  const Manifest manifest = parse_manifest(
      "{apiVersion: apps/v1, kind: Deployment}\n---\n{apiVersion: serving.knative.dev/v1, kind: Service}", "f");
  EXPECT_TRUE(manifest.objects.empty());
  EXPECT_TRUE(manifest.problems.empty());
}

TEST(Manifest, NamesTheFieldAndTheLine) {
  const auto after = [](const std::string& from, const std::string& to) {
    return problems_in(replaced(ingress_yaml(), from, to));
  };
  EXPECT_THAT(
      after("80", "80000"),
      HasSubstr("f:18: Ingress default/web: spec.rules[0].http.paths[0].backend.service.port.number must be a port"));
  EXPECT_THAT(after("annotations", "anotations"),
              HasSubstr("f:6: Ingress default/web: metadata.anotations is not a field"));
  EXPECT_THAT(after("  name: web", "\tname: web"), HasSubstr("not tabs"));
  EXPECT_THAT(after("Prefix", "prefix"), HasSubstr("f:17:"));
  EXPECT_THAT(after("host: Example.com", "host: https://example.com"), HasSubstr("must be a DNS name"));
  EXPECT_THAT(after("  name: web\n", ""), HasSubstr("f:3: Ingress: metadata has no name"));
  EXPECT_THAT(after("networking.k8s.io/v1", "v1"), HasSubstr("needs `apiVersion: networking.k8s.io/v1`"));
  EXPECT_THAT(after("name: web", "name: {{ .Release.Name }}"), HasSubstr("f:4: `{{` begins a template"));
  EXPECT_THAT(problems_in(ingress_yaml() + ingress_yaml()), HasSubstr("f:20: a second `kind`"));
  EXPECT_THAT(problems_in("Error: helm failed"), HasSubstr("f:1: this is not a Kubernetes object"));
}

TEST(Manifest, ASyntaxErrorSparesTheOtherDocuments) {
  const Manifest manifest = parse_manifest(service_yaml("a") + "---\nx: y: z\n" + service_yaml("b"), "f");
  ASSERT_EQ(manifest.objects.size(), 2);
  EXPECT_EQ(meta_of(manifest.objects[1]).origin.line, 9);
  ASSERT_EQ(manifest.problems.size(), 1);
  EXPECT_EQ(manifest.problems[0].place, "f:7");
}

TEST(Manifest, NeverQuotesAValue) {
  for (const std::string& problems :
       {problems_in("{\"data\":\n{\"k\": \"hunter2\x01\"}}", "f.json"), problems_in("k: *hunter2"),
        problems_in("{\"k\": hunter2}", "f.json"),
        problems_in("{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {k: hunter2!}}")}) {
    EXPECT_THAT(problems, testing::StartsWith("f"));
    EXPECT_THAT(problems, Not(HasSubstr("hunter")));
  }
}

TEST(Manifest, AMapsOwnKeysAndThenItsEarlierMergesWin) {
  const auto map = only<ConfigMap>(
      "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: m}\nx: &x {a: x, <<: [{a: 1, b: 1}, {b: 2, c: 2}]}\n"
      "data: {<<: *x, <<: {c: 3, d: 3, e: 3}, e: own}");
  using Pair = Pairs::Pair;
  EXPECT_THAT(map.data.entries,
              ElementsAre(Pair("a", "x"), Pair("b", "1"), Pair("c", "2"), Pair("d", "3"), Pair("e", "own")));
}

TEST(Manifest, NamesWhatCannotBeSeen) {
  EXPECT_THAT(problems_in("kind: list\nitems: []"), HasSubstr("needs `kind: List`"));
  EXPECT_THAT(problems_in(replaced(ingress_yaml(), "kind: Ingress", "kind: 'Ingress '")), HasSubstr("`kind: Ingress`"));
  EXPECT_THAT(problems_in(replaced(ingress_yaml(), "apiVersion: ", "apiVersion:\xc2\xa0")),
              HasSubstr("non-breaking space"));
}

TEST(Manifest, AConfigMapsDataCannotBeMislaid) {
  const std::string start = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n";
  EXPECT_EQ(only<ConfigMap>(start + "data: {a: b}\nbinaryData: {}\nimmutable: true").problem, "");
  EXPECT_THAT(only<ConfigMap>(start + "  data: {a: b}").problem.str(), HasSubstr("metadata.data"));
  EXPECT_THAT(only<ConfigMap>(start + "date: {a: b}").problem.str(), HasSubstr("date"));
}

TEST(Manifest, EscapesGiveWholeCharacters) {
  const auto map = only<ConfigMap>(R"({apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: "\_à\N…"}})");
  EXPECT_EQ(*map.data.find("a"), "\u00a0à\xc2\x85…");
}

TEST(Manifest, IsBounded) {
  std::string bomb = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 60; ++i)
    bomb += replaced(replaced("aN: &aN [*aM, *aM]\n", "N", std::to_string(i)), "M", std::to_string(i - 1));
  EXPECT_THAT(problems_in(bomb), HasSubstr("aliases expand"));
  EXPECT_THAT(problems_in("a: &a [*a]"), HasSubstr("inside its own anchor"));
  EXPECT_THAT(problems_in(std::string(5000, '['), "f.json"), HasSubstr("nested"));
  EXPECT_THAT(problems_in("a: " + std::string(5000, '[')), HasSubstr("nested"));
  EXPECT_THAT(problems_in(","), HasSubstr("not valid YAML"));
}

TEST(JsonSplitter, CutsItemsWhereverThePiecesEnd) {
  const std::string list = R"({"metadata":{"a":{}},"items":[{"x":"}\"\\"},{"y":[{}]}],"z":1})";
  for (size_t size = 1; size <= list.size(); ++size) {
    JsonSplitter splitter(JsonSplitter::Of::items);
    std::vector<std::string> items;
    for (size_t at = 0; at < list.size(); at += size) {
      ASSERT_TRUE(splitter.feed(list.substr(at, size),
                                [&](std::string_view item) { return !items.emplace_back(item).empty(); }));
    }
    EXPECT_THAT(items, ElementsAre(R"({"x":"}\"\\"})", R"({"y":[{}]})"));
    EXPECT_EQ(splitter.envelope(), R"({"metadata":{"a":{}},"items":[],"z":1})");
  }
}

TEST(JsonSplitter, RefusesAnEndlessObject) {
  EXPECT_FALSE(JsonSplitter(JsonSplitter::Of::events).feed("{\"" + std::string(kLargestObject, 'x'), {}));
}

TEST(Store, AnnouncesOnlyWhatChanged) {
  Store store;
  auto ingress = only<Ingress>(ingress_yaml());
  store.put(ingress);
  EXPECT_THAT(store.take_changes(), ElementsAre(Change{Kind::ingress, ingress.key()}));
  ingress.origin.line = 40;
  ingress.published = Text("192.0.2.1");
  store.put(ingress);
  EXPECT_THAT(store.take_changes(), ElementsAre());
  EXPECT_EQ(store.find<Ingress>("default", "web")->origin.line, 40);
}

TEST(Store, AFileHidesTheClusterAndSlicesFollowTheirService) {
  Store store;
  EndpointSlice from_cluster;
  from_cluster.ns = Text("n");
  from_cluster.name = Text("slice");
  from_cluster.service = Text("a");
  EndpointSlice from_file = from_cluster;
  from_file.origin.file = Text("f");
  from_file.service = Text("b");
  store.put(from_cluster);
  store.take_changes();
  store.put(from_file);
  EXPECT_EQ(store.take_changes().size(), 2);
  EXPECT_EQ(store.slices_of("n", "a").size(), 0);
  EXPECT_EQ(store.slices_of("n", "b").size(), 1);
  store.erase(Kind::endpoint_slice, from_file.key(), Text("f"));
  EXPECT_EQ(store.slices_of("n", "a").size(), 1);
  EXPECT_EQ(store.slices_of("n", "b").size(), 0);
}

TEST(Store, TellsPendingFromAbsent) {
  Store store;
  store.on_demand = [](Kind, const Key&) {};
  const Key key{Text("n"), Text("s")};
  store.want(Kind::secret, key);
  EXPECT_TRUE(store.pending(Kind::secret, key));
  store.settle(Kind::secret, key);
  EXPECT_FALSE(store.any_pending());
  EXPECT_THAT(store.take_changes(), ElementsAre(Change{Kind::secret, key}));
  store.release(Kind::secret, key);
  store.forget_if_released(Kind::secret, key);
  EXPECT_FALSE(store.wanted(Kind::secret, key));
}

}  // namespace
}  // namespace fairlead::kube
