#pragma once

#include <gmock/gmock.h>

#include <format>

#include "gateway_api/status.h"
#include "ingress_world.h"
#include "kube/decode.h"

namespace fairlead::gateway_api {

// Objects are given as a cluster would give them, with their spec in YAML.
class GatewayApi : public ingress::testing::World {
 protected:
  void SetUp() override {
    add_service("a/app");
    add_service("b/app");
    put(Kind::gateway_class, "/fairlead", "controllerName: fairlead.dev/gateway-controller");
    add_gateway("a/edge", "{name: http, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}}");
  }

  void put(Kind kind, const std::string& name, const std::string& spec, uint32_t created = 0) {
    const Key key = ingress::key_of(name);
    kube::NodeBuilder builder;
    builder.on_document = [&](const Node& node) {
      auto object = std::get<kube::Packed>(kube::decode(kind, node));
      object.created = created;
      store.put(object);
    };
    kube::read_yaml(
        std::format("{{metadata: {{namespace: '{}', name: {}}}, spec: {{{}}}}}", key.ns.view(), key.name.view(), spec),
        builder);
  }
  void add_gateway(const std::string& name, const std::string& listeners, uint32_t created = 0) {
    put(Kind::gateway, name, "gatewayClassName: fairlead, listeners: [" + listeners + "]", created);
  }
  // `rule` is what it has beside its backend.
  void add_route(const std::string& name, const std::string& rule, const std::string& hostnames = "",
                 uint32_t created = 0, Kind kind = Kind::http_route,
                 const std::string& parent = "namespace: a, name: edge") {
    put(kind, name,
        std::format("parentRefs: [{{{}}}], hostnames: [{}], rules: [{{backendRefs: [{{name: app, port: 80}}], {}}}]",
                    parent, hostnames, rule),
        created);
  }

  proxy::RouteTable both() {
    const std::vector<kube::Change> changes = store.take_changes();
    if (!translator) translator = std::make_unique<ingress::Translator>(options, store, "");
    if (!gateways) gateways.emplace(translator->resources());
    translator->update(changes);
    gateways->update(changes);
    proxy::RouteTable table = translator->table();
    gateways->sites().add_to(table);
    return table;
  }

  proxy::RoutePointer ask(const proxy::RouteTable& table, std::string_view url, std::string_view method = "GET",
                          const policy::FieldList& fields = {}) {
    http::Head request;
    request.method = method;
    request.authority = url.starts_with('/') ? "app.test" : url.substr(0, url.find('/'));
    request.target = url.substr(url.find('/'));
    request.add_all(fields);
    policy::Facts facts{.request = &request, .authority = request.authority};
    proxy::RoutePointer found = table.route(request, facts).route;
    const auto redirect = found && found->policy ? found->policy->redirect : std::nullopt;
    sent = redirect ? redirect->location_for(facts) : std::string(request.target);
    return found;
  }
  // The name of the object that takes it, `closed` or `none`.
  std::string taker(std::string_view url, std::string_view method = "GET", const policy::FieldList& fields = {}) {
    const proxy::RoutePointer found = ask(both(), url, method, fields);
    if (!found || (found->policy && !found->policy->closed.empty())) return found ? "closed" : "none";
    std::string_view name = found->name;
    net::take_until(name, '/');
    return std::string(net::take_until(name, ' '));
  }
  std::string sent_as(std::string_view url) { return ask(both(), url) ? sent : "none"; }

  // `TYPE=STATUS/REASON` for each condition, and the count of each listener.
  std::string status(Kind kind, const std::string& name) {
    both();
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
    return summary(*gateways, kind, name);
  }
  std::string summary(const Translator& from, Kind kind, const std::string& name) {
    const kube::Packed* object = store.packed(kind, ingress::key_of(name));
    std::string text;
    const std::function<void(const Node&)> visit = [&](const Node& node) {
      if (!node["reason"].is_null())
        text += std::format("{}={}/{} ", node["type"].text, node["status"].text, node["reason"].text);
      if (node.key == "attachedRoutes") text += "routes=" + node.text + ' ';
      std::ranges::for_each(node.children, visit);
    };
    if (object) visit(kube::unpack(kind, kube::Part::status, status_due(*object, from, {}).value_or(Text())));
    return text;
  }

  std::optional<Translator> gateways;
  std::string sent;
};

inline auto says(const char* part) { return ::testing::HasSubstr(part); }

}  // namespace fairlead::gateway_api
