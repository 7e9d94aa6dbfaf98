// What one tenant can write, through the manifest reader and both translators, and then a request through its routes.
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "gateway_api/companion.h"
#include "ingress/keys.h"
#include "kube/manifest.h"
#include "support/script.h"
#include "support/witness.h"

namespace fairlead::fuzz {
namespace {

constexpr std::string_view kNeighbourhood = R"(
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: vault
  namespace: neighbour
  creationTimestamp: "2020-01-01T00:00:00Z"
  annotations: {nginx.ingress.kubernetes.io/allowlist-source-range: 10.0.0.0/8}
spec:
  ingressClassName: fairlead
  rules:
    - host: app.test
      http: {paths: [{path: /vault, pathType: Prefix, backend: {service: {name: vault, port: {number: 80}}}}]}
---
{apiVersion: v1, kind: Service, metadata: {name: vault, namespace: neighbour}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: app}, spec: {clusterIP: 10.1.0.1, ports: [{port: 80}]}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: app, labels: {kubernetes.io/service-name: app}}
addressType: IPv4
ports: [{port: 8080}]
endpoints: [{addresses: [10.0.0.1]}, {addresses: [10.0.0.2]}]
---
{apiVersion: v1, kind: Secret, metadata: {name: users}, stringData: {auth: "a:{SHA}6dcfXufJLW3J6S/9rRe4vUlBj5g="}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: fields}, data: {X-One: "1"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
)";

constexpr std::string_view kUsualScript =
    "@@csGET /app/x?q=1 HTTP/1.1\r\nHost: app.test\r\nOrigin: https://a.test\r\nCookie: c=1\r\n"
    "Authorization: Basic YTpi\r\n\r\n"
    "@@0sHTTP/1.1 200 OK\r\nLocation: http://a/b\r\nSet-Cookie: c=2; Domain=a; Path=/b\r\nContent-Length: 0\r\n\r\n";

// The lines before the first `---` are the annotations of an Ingress, and need no prefix. The rest is YAML as it
// stands.
std::string manifest_from(std::string_view text) {
  std::string yaml = R"(apiVersion: networking.k8s.io/v1
kind: Ingress
spec:
  ingressClassName: fairlead
  rules:
    - host: app.test
      http: {paths: [{path: /app, pathType: Prefix, backend: {service: {name: app, port: {number: 80}}}}]}
metadata:
  name: app
  annotations:
)";
  while (!text.empty() && !text.starts_with("---")) {
    const std::string_view line = net::take_until(text, '\n');
    const std::string_view key = line.substr(0, line.find(':'));
    const bool bare = !key.empty() && key.find_first_of(" ./") == std::string_view::npos;
    yaml.append("    ").append(bare ? ingress::kNginxPrefix : "").append(line).append("\n");
  }
  return yaml.append(text);
}

// Those of the namespace `default`, younger than the neighbour's.
std::vector<kube::Object> tenants_objects(std::string_view text) {
  std::vector<kube::Object> objects = kube::parse_manifest(manifest_from(text), "tenant.yaml").objects;
  std::erase_if(objects, [](const kube::Object& object) { return kube::meta_of(object).ns.view() != "default"; });
  for (kube::Object& object : objects) std::visit([](kube::Meta& meta) { meta.created = 2'000'000'000; }, object);
  return objects;
}

class Translation {
 public:
  Translation() {
    // The tenant's file comes first by name, so its objects hide these.
    static const kube::Manifest neighbourhood = kube::parse_manifest(kNeighbourhood, "usual.yaml");
    for (const kube::Object& object : neighbourhood.objects) store.put(object);
  }

  std::shared_ptr<const proxy::RouteTable> update() {
    const std::vector<kube::Change> changes = store.take_changes();
    translator_.update(changes);
    companion_->update(changes, translator_.table());
    auto table = std::make_shared<proxy::RouteTable>(translator_.table());
    companion_->add_to(*table);
    return table;
  }

  std::string report() const {
    const ingress::Report all = make_report(translator_, store, {}, companion_.get());
    const ingress::Report urls = make_report(
        translator_, store, {"http://app.test/", "https://app.test/app/x?q", "http://b.test/app"}, companion_.get());
    require(nlohmann::json::accept(all.json()) && nlohmann::json::accept(urls.json()), "a report is JSON", all.json());
    return all.text() + urls.text();
  }

  kube::Store store;

 private:
  static ingress::Options options() {
    ingress::Options options;
    options.configmap = "default/settings";
    options.tcp_services_configmap = "default/tcp";
    options.enable_ssl_passthrough = true;
    return options;
  }

  ingress::Translator translator_{options(), store, ""};
  std::unique_ptr<ingress::Companion> companion_ = gateway_api::make_companion(translator_.resources());
};

proxy::RoutePointer route_for(const proxy::RouteTable& table, std::string_view path) {
  http::Head request;
  request.method = "GET";
  request.authority = "app.test";
  request.target = path;
  policy::Facts facts{.request = &request, .authority = request.authority};
  return table.route(request, facts).route;
}

void require_access_rules(const proxy::RouteTable& table, const std::vector<kube::Object>& objects) {
  const auto is_guarded = [](const proxy::RoutePointer& route) {
    return route->policy && route->policy->restricts_access();
  };
  for (const std::string_view path : {"/vault", "/vault/x"}) {
    const proxy::RoutePointer route = route_for(table, path);
    require(route && route->name.starts_with("neighbour/vault") && is_guarded(route),
            "a tenant can neither take nor open a neighbour's protected path", route ? route->name : "none");
  }
  const auto* ingress = objects.size() == 1 ? std::get_if<kube::Ingress>(&objects[0]) : nullptr;
  const proxy::RoutePointer route = route_for(table, "/app");
  if (!ingress || !route) return;
  for (const auto& [key, value] : ingress->annotations.entries) {
    for (const std::string_view rule : {"allowlist-source-range", "whitelist-source-range", "auth-url", "auth-type"}) {
      if (key.view() != std::string(ingress::kNginxPrefix).append(rule)) continue;
      require(is_guarded(route) || value.view().find_first_not_of(" \t\r\n") == std::string_view::npos,
              "an access rule is applied, or closes its route", key.view());
    }
  }
}

// Whatever the policy adds to a request or a response stays inside its field.
void send_through(std::shared_ptr<const proxy::RouteTable> table, std::string_view script) {
  Witness witness(std::move(table));
  for (const Step& step : read_script(script)) perform(step, Delivery::whole, witness.sandbox);
  witness.responses_to_client();
  for (const Peer& backend : witness.sandbox.backends) {
    if (!backend.received.starts_with('\x16')) witness.requests_to(backend);
  }
  witness.sandbox.hang_up();
}

void fuzz_annotations(std::string_view input) {
  setenv("SSL_CERT_FILE", "/dev/null", 1);  // loading the system's authorities would take most of the time
  const std::string_view text = input.substr(0, input.find(kStepMark));
  const std::vector<kube::Object> objects = tenants_objects(text);
  std::shared_ptr<const proxy::RouteTable> table;
  {
    const Sandbox sandbox;
    Translation at_once;
    for (const kube::Object& object : objects) at_once.store.put(object);
    table = at_once.update();
    require_access_rules(*table, objects);

    Translation stepwise;
    stepwise.update();
    static const std::string report_before = stepwise.report();
    bool replaced_one = false;  // whose last good content may then stay in use
    for (const kube::Object& object : objects) {
      replaced_one |= stepwise.store.find(kube::kind_of(object), kube::meta_of(object).key()) != nullptr;
      stepwise.store.put(object);
      stepwise.update();
    }
    const std::string report = at_once.report();
    if (!replaced_one) require_equal(stepwise.report(), report, "the order of arrival changes nothing");
    for (const kube::Object& object : objects) {
      stepwise.store.erase(kube::kind_of(object), kube::meta_of(object).key(), kube::Text("tenant.yaml"));
    }
    stepwise.update();
    require_equal(stepwise.report(), report_before, "objects that are deleted leave nothing behind");
  }
  send_through(std::move(table), text.size() < input.size() ? input.substr(text.size()) : kUsualScript);
}

const Target kAnnotations("annotations", fuzz_annotations);

}  // namespace
}  // namespace fairlead::fuzz
