#include "gateway_api/route_entry.h"

#include <format>

#include "kube/resource.h"

namespace fairlead::gateway_api {
namespace {

uint16_t closeness_of(std::string_view name) {
  return name.empty() || name.starts_with('*') ? static_cast<uint16_t>(name.size()) : UINT16_MAX;
}

// With no hostnames, a route has its listener's.
void place(const Node& hostnames, const std::shared_ptr<Listener>& listener, uint8_t parent, RouteEntry& entry) {
  const Text& own = listener->hostname;
  if (hostnames.children.empty()) entry.placements.push_back({listener, own, closeness_of(own), parent, entry.kind});
  for (const Node& hostname : hostnames.children) {
    const bool is_narrower = covers(own, hostname.text);
    if (!is_narrower && !covers(hostname.text, own)) continue;
    entry.placements.push_back(
        {listener, is_narrower ? Text(hostname.text) : own, closeness_of(hostname.text), parent, entry.kind});
  }
}

Flaw attach(const Node& reference, const Node& hostnames, const GatewayEntry& gateway, uint8_t parent, Lookup& lookup,
            RouteEntry& entry) {
  const Key& key = gateway.seniority.key;
  const Text& ns = entry.seniority.key.ns;
  const size_t before = entry.placements.size();
  bool named = false;
  bool allowed = false;
  for (const auto& listener : gateway.listeners) {
    if (!reference["sectionName"].text.empty() && reference["sectionName"].text != listener->name) continue;
    if (!reference["port"].is_null() && number_in(reference["port"]) != listener->port) continue;
    named = true;
    if (listener->namespaces["from"].text == "Selector") lookup.depend_on({Kind::name_space, {{}, ns}});
    if (!std::ranges::contains(listener->kinds, entry.kind) ||
        !admits(listener->namespaces, key.ns, ns, lookup.resources().store))
      continue;
    allowed = true;
    place(hostnames, listener, parent, entry);
  }
  if (entry.placements.size() > before) return {};
  const std::string none = "no listener of Gateway " + key.text();
  if (!named) return {"NoMatchingParent", none + " has that name and port"};
  if (allowed) return {"NoMatchingListenerHostname", none + " is for any of its hostnames"};
  return {"NotAllowedByListeners", std::format("{} allows {}s from {}", none, name_of(entry.kind), ns.view())};
}

std::shared_ptr<const Outcome> shared(Outcome outcome, ingress::Pool& pool) {
  ingress::Recipe recipe(outcome.any_valid, outcome.parents.size());
  const auto add = [&](const Flaw& flaw) { recipe.add(flaw.reason, flaw.message); };
  add(outcome.unresolved);
  add(outcome.invalid);
  for (const Outcome::Parent& parent : outcome.parents) {
    add(parent.refused);
    recipe.add(parent.gateway.ns, parent.reference.children.size());
    for (const Node& field : parent.reference.children) recipe.add(field.key, field.text);
  }
  for (const ingress::Finding& finding : outcome.findings) recipe.add(finding.verdict, finding.subject, finding.detail);
  return pool.share<Outcome>(std::move(recipe), [&] { return std::make_shared<Outcome>(std::move(outcome)); });
}

Flaw taken_by_other_kind(const Placement& placement) {
  return {"NotAllowedByListeners",
          std::format("an older {} has {} on listener {}", name_of(placement.first_kind),
                      placement.host.empty() ? "all hosts" : placement.host.view(), placement.listener->name)};
}

}  // namespace

Flaw RouteEntry::refusal_by(size_t parent) const {
  Flaw flaw = outcome->parents[parent].refused;
  if (!outcome->any_valid) flaw.note(outcome->invalid);
  const Placement* lost = nullptr;
  for (const Placement& placement : placements) {
    if (placement.parent != parent) continue;
    if (is_served_at(placement)) return flaw;
    lost = &placement;
  }
  if (lost) flaw.note(taken_by_other_kind(*lost));
  return flaw;
}

Findings RouteEntry::findings() const {
  Findings all;
  const auto add = [&](const ingress::Finding& finding) {
    if (!std::ranges::contains(all, finding)) all.push_back(finding);
  };
  std::ranges::for_each(outcome->findings, add);
  for (const Outcome::Parent& parent : outcome->parents) {
    if (parent.refused) add({Verdict::broken, parent.refused.reason, parent.refused.message});
  }
  for (const Placement& placement : placements) {
    if (!is_served_at(placement)) add({Verdict::broken, "hostnames", taken_by_other_kind(placement).message});
  }
  return all;
}

RouteEntry read_route(const kube::Packed& route, const Gateways& gateways, const TlsPolicies& policies,
                      const Grants& grants, ingress::Resources& resources) {
  RouteEntry entry{route.kind, route.generation, {route.created, route.key()}};
  const Node spec = kube::spec_of(route);
  Lookup lookup(resources, {});
  References references{route, lookup, policies, grants};
  Outcome outcome;
  for (const Node& reference : spec["parentRefs"].children) {
    if (reference["group"].text != kube::kGatewayGroup || reference["kind"].text != "Gateway") continue;
    const std::string& ns = reference["namespace"].text;
    const Key key{ns.empty() ? route.ns : Text(ns), Text(reference["name"].text)};
    lookup.depend_on({Kind::gateway, key});
    if (const auto gateway = gateways.find(key); gateway != gateways.end()) {
      const auto parent = static_cast<uint8_t>(outcome.parents.size());
      outcome.parents.push_back(
          {reference, key, attach(reference, spec["hostnames"], gateway->second, parent, lookup, entry)});
    } else if (!route.origin.from_cluster() && !resources.store.packed(Kind::gateway, key)) {
      references.findings.emplace_back(Verdict::broken, "parentRefs",
                                       std::format("Gateway {} is not found", key.text()));
    }
  }
  if (!outcome.parents.empty()) {
    ListenerPorts ports;
    for (const Placement& placement : entry.placements)
      ports.insert({placement.listener->port, placement.listener->transport() == Listener::Transport::tls});
    Rules rules = read_rules(spec["rules"], ports, references);
    entry.routes = std::move(rules.routes);
    outcome.invalid = std::move(rules.invalid);
    outcome.any_valid = rules.any_valid;
  } else if (!route.problem.empty() && !route.origin.from_cluster()) {
    references.findings.emplace_back(Verdict::broken, "malformed", route.problem);
  }
  outcome.unresolved = std::move(references.unresolved);
  outcome.findings = std::move(references.findings);
  entry.outcome = shared(std::move(outcome), resources.pool);
  entry.placements.shrink_to_fit();
  entry.dependencies = lookup.take_dependencies();
  entry.dependencies.shrink_to_fit();
  return entry;
}

}  // namespace fairlead::gateway_api
