#include "gateway_api/translator.h"

#include <format>

namespace fairlead::gateway_api {
namespace {

using kube::Change;

bool any_among(const std::vector<Change>& dependencies, const std::set<Change>& changed) {
  return std::ranges::any_of(dependencies, [&](const Change& each) { return changed.contains(each); });
}

std::vector<Key> keys_of(Kind kind, const std::set<Change>& changed) {
  std::vector<Key> keys;
  for (auto at = changed.lower_bound({kind, {}}); at != changed.end() && at->kind == kind; ++at)
    keys.push_back(at->key);
  return keys;
}

}  // namespace

Translator::News Translator::update(const std::vector<Change>& changes, const std::set<uint16_t>& taken) {
  std::set<Change> changed;     // what Gateways and policies depend on
  std::set<Change> for_routes;  // and routes, beside Services
  std::set<Change> stale;
  std::set<Key> services;
  bool namespaces_changed = false;
  for (Change change : changes) {
    if (change.kind == Kind::reference_grant) {
      grants_.refresh(change.key, resources_.store);
      change.key.name = {};
    }
    if (change.kind == Kind::reference_grant || change.kind == Kind::name_space) for_routes.insert(change);
    namespaces_changed |= change.kind == Kind::name_space;
    if (change.kind == Kind::service || change.kind == Kind::endpoint_slice) {
      if (!routes_.empty() || !policies_.all().empty()) services.insert(change.key);
    } else if (is_route(change.kind)) {
      stale.insert(change);
    } else if (change.kind != Kind::ingress) {
      changed.insert(change);
    }
  }
  refresh_policies(changed, services);
  const bool gateways_changed = refresh_gateways(changed, for_routes);
  if (std::exchange(taken_ports_, taken) != taken || gateways_changed || namespaces_changed)
    sites_.share_out(gateways_, taken, resources_.store);

  for (const Key& service : services) {
    for (const RouteEntry* user : users_of(service)) stale.insert(user->id());
    for (const TlsPolicy* policy : policies_.on(service))
      touched_.insert({Kind::backend_tls_policy, policy->seniority.key});
  }
  if (!for_routes.empty()) {
    for (const RouteEntry& entry : routes_) {
      if (any_among(entry.dependencies, for_routes)) stale.insert(entry.id());
    }
  }
  for (const Change& id : stale) refresh_route(id);
  const bool table_changed = sites_.merge_stale();
  return {table_changed, std::exchange(touched_, {})};
}

Translator::News Translator::set_refused_ports(const std::set<uint16_t>& ports) {
  refused_ports_ = ports;
  News news;
  for (const auto& [key, gateway] : gateways_) news.touched.insert({Kind::gateway, key});
  return news;
}

void Translator::refresh_policies(const std::set<Change>& changed, std::set<Key>& services) {
  if (changed.empty()) return;
  std::vector<Key> stale = keys_of(Kind::backend_tls_policy, changed);
  for (const auto& [key, policy] : policies_.all()) {
    if (any_among(policy.dependencies, changed)) stale.push_back(key);
  }
  for (const Key& key : stale) {
    policies_.refresh(key, services);
    touched_.insert({Kind::backend_tls_policy, key});
  }
}

// False if there was nothing to do.
bool Translator::refresh_gateways(const std::set<Change>& changed, std::set<Change>& for_routes) {
  if (changed.empty()) return false;
  const std::vector<Key> named = keys_of(Kind::gateway, changed);
  std::set<Key> stale(named.begin(), named.end());
  for (const auto& [key, gateway] : gateways_) {
    if (any_among(gateway.dependencies, changed)) stale.insert(key);
  }
  const std::vector<Key> classes = keys_of(Kind::gateway_class, changed);
  for (const Key& key : classes) touched_.insert({Kind::gateway_class, key});
  if (!classes.empty()) {
    for (const kube::Packed* gateway : resources_.store.all_packed(Kind::gateway)) stale.insert(gateway->key());
  }
  for (const Key& key : stale) {
    if (refresh_gateway(key)) for_routes.insert({Kind::gateway, key});
    touched_.insert({Kind::gateway, key});
  }
  return !stale.empty();
}

// False if its routes need not attach again, as when only a certificate is new.
bool Translator::refresh_gateway(const Key& key) {
  const kube::Packed* object = resources_.store.packed(Kind::gateway, key);
  const auto extracted = gateways_.extract(key);
  const GatewayEntry* old = extracted ? &extracted.mapped() : nullptr;
  if (old) ingress::release(resources_.store, old->dependencies);
  if (!object || !why_not_ours(*object, resources_).empty()) return true;
  GatewayEntry& next = gateways_.emplace(key, read_gateway(*object, old, grants_, resources_)).first->second;
  if (!old || !next.has_listeners_of(*old)) return true;
  for (size_t i = 0; i < next.listeners.size(); ++i) {
    old->listeners[i]->offer = next.listeners[i]->offer;
    old->listeners[i]->offered_by = next.listeners[i]->offered_by;
    old->listeners[i]->unresolved = next.listeners[i]->unresolved;
  }
  next.listeners = old->listeners;
  return false;
}

void Translator::refresh_route(const Change& id) {
  touched_.insert(id);
  // What is changed in an entry never decides its position.
  if (const auto old = routes_.find(id); old != routes_.end()) {
    index(const_cast<RouteEntry&>(*old), false);
    routes_.erase(old);
  }
  if (const kube::Packed* object = resources_.store.packed(id.kind, id.key)) {
    index(
        const_cast<RouteEntry&>(*routes_.insert(read_route(*object, gateways_, policies_, grants_, resources_)).first),
        true);
  }
}

void Translator::index(RouteEntry& entry, bool present) {
  present ? sites_.add(entry) : sites_.remove(entry);
  for (const auto& [kind, key] : entry.dependencies) {
    if (kind != Kind::service) continue;
    if (present) {
      service_users_.emplace(key, &entry);
    } else {
      service_users_.erase({key, &entry});
    }
    for (const TlsPolicy* policy : policies_.on(key))
      touched_.insert({Kind::backend_tls_policy, policy->seniority.key});
  }
}

std::vector<const RouteEntry*> Translator::users_of(const Key& service) const {
  std::vector<const RouteEntry*> users;
  for (auto at = service_users_.lower_bound({service, nullptr}); at != service_users_.end() && at->first == service;
       ++at)
    users.push_back(at->second);
  return users;
}

const GatewayEntry* Translator::gateway(const Key& key) const {
  const auto found = gateways_.find(key);
  return found == gateways_.end() ? nullptr : &found->second;
}

const RouteEntry* Translator::route(const Change& id) const {
  const auto found = routes_.find(id);
  return found == routes_.end() ? nullptr : &*found;
}

std::set<Key> Translator::ancestors_of(const TlsPolicy& policy) const {
  std::set<Key> ancestors;
  for (const TlsPolicy::Target& target : policy.targets) {
    for (const RouteEntry* user : users_of(target.service)) {
      if (user->kind >= Kind::tls_route) continue;
      for (const Placement& placement : user->placements) ancestors.insert(placement.listener->gateway.key);
    }
  }
  return ancestors;
}

Flaw Translator::refusal_of(const Listener& listener) const {
  Flaw flaw = listener.refused;
  flaw.note(listener.conflict);
  flaw.note(listener.displaced);
  if (refused_ports_.contains(listener.served_port))
    flaw.note({"PortUnavailable", std::format("port {} cannot be opened", listener.port)});
  return flaw;
}

Findings Translator::findings_of(const GatewayEntry& gateway) const {
  Findings findings = gateway.findings;
  if (gateway.refused) return {{Verdict::broken, gateway.refused.reason, gateway.refused.message}};
  for (const auto& listener : gateway.listeners) {
    for (const Flaw& flaw : {refusal_of(*listener), listener->unresolved}) {
      if (flaw)
        findings.emplace_back(Verdict::broken, std::format("listener {}: {}", listener->name, flaw.reason),
                              flaw.message);
    }
  }
  return findings;
}

Findings Translator::findings_of(const Change& id) const {
  if (const RouteEntry* entry = route(id)) return entry->findings();
  if (const GatewayEntry* entry = id.kind == Kind::gateway ? gateway(id.key) : nullptr) return findings_of(*entry);
  Flaw flaw;
  if (const auto policy = policies_.all().find(id.key);
      id.kind == Kind::backend_tls_policy && policy != policies_.all().end()) {
    if (ancestors_of(policy->second).empty()) return {};
    flaw = policy->second.unresolved;
    flaw.note(policies_.refusal_of(policy->second));
  } else if (const kube::Packed* object = resources_.store.packed(id.kind, id.key)) {
    if (id.kind == Kind::gateway_class && why_not_ours(*object, resources_).empty()) flaw = flaw_of_class(*object);
  }
  return flaw ? Findings{{Verdict::broken, flaw.reason, flaw.message}} : Findings();
}

}  // namespace fairlead::gateway_api
