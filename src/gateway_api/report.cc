#include "gateway_api/report.h"

#include <format>

#include "net/joined.h"

namespace fairlead::gateway_api {
namespace {

using Item = ingress::Report::Object;

std::string destination_of(const proxy::Route& route) {
  if (const proxy::Rule* rule = proxy::Rule::of(route); rule && !rule->shares.empty()) {
    std::vector<std::string> shares;
    shares.reserve(rule->shares.size());
    for (const auto& [weight, share] : rule->shares)
      shares.push_back(std::format("{} (weight {})", destination_of(*share), weight));
    return net::joined(shares, ", ");
  }
  if (route.backend) return route.backend->authority;
  return route.policy && route.policy->redirect ? "a redirect" : "closed";
}

std::string place_of(const Text& host, uint16_t port) {
  return std::format("{}:{}", host.empty() ? "*" : host.view(), port);
}

void describe_route(const RouteEntry& entry, const Sites& sites, const proxy::RouteTable& table, Item& item) {
  if (!entry.is_ours() && item.findings.empty()) item.skipped = "none of its parents is a Gateway of ours";
  const size_t before_label = name_of(entry.kind).size() + 1 + item.key.text().size();
  std::set<std::string> seen;
  for (const Placement& placement : entry.placements) {
    const Listener& listener = *placement.listener;
    const std::string place = place_of(placement.host, listener.port);
    if (!seen.insert(place).second) continue;
    for (const RankedRoute& each : entry.routes) {
      if (each.listener_port != 0 && each.listener_port != listener.port) continue;
      item.routes.emplace_back(place + each.route->name.substr(before_label), destination_of(*each.route));
    }
    if (const std::string why = sites.why_unreachable(entry, placement); !why.empty())
      item.findings.emplace_back(Verdict::broken, place, why);
    const bool is_shared = listener.served_port == proxy::Port::kPlain || listener.served_port == proxy::Port::kTls;
    if (is_shared && table.hosts.find_pattern(placement.host.str())) {
      item.findings.emplace_back(Verdict::notice, place,
                                 "an Ingress has this host too; a request that both match goes to the older");
    } else if (const auto* wider = is_shared ? table.hosts.find(placement.host) : nullptr;
               wider && wider != table.hosts.find_pattern({}) && !entry.routes.empty()) {
      for (const proxy::RoutePointer& route : (*wider)->routes()) {
        if (!proxy::keeps_name_from(*route, *entry.routes[0].route)) continue;
        const bool takes_all =
            listener.relays() || (route->match != proxy::Route::Match::exact && route->path.size() <= 1);
        item.findings.emplace_back(takes_all ? Verdict::broken : Verdict::notice, place,
                                   std::format("the protected wildcard of Ingress {} comes first", route->name));
      }
    }
  }
}

}  // namespace

std::vector<Item> report_on(const Translator& translator, const proxy::RouteTable& table) {
  std::vector<Item> items;
  for (const Kind kind : {Kind::gateway_class, Kind::gateway, Kind::http_route, Kind::grpc_route, Kind::tls_route,
                          Kind::tcp_route, Kind::backend_tls_policy}) {
    for (const kube::Packed* object : translator.resources().store.all_packed(kind)) {
      Item& item = items.emplace_back(
          Item{object->key(), object->origin.text(), {}, {}, translator.findings_of({kind, object->key()}), kind});
      if (const RouteEntry* route = translator.route({kind, item.key})) {
        describe_route(*route, translator.sites(), table, item);
      } else if (kind != Kind::backend_tls_policy) {
        item.skipped = why_not_ours(*object, translator.resources());
      } else if (translator.ancestors_of(translator.policies().all().at(item.key)).empty()) {
        item.skipped = "no route of ours uses its Service";
      }
    }
  }
  return items;
}

}  // namespace fairlead::gateway_api
