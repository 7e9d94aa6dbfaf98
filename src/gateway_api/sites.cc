#include "gateway_api/sites.h"

#include <format>

namespace fairlead::gateway_api {
namespace {

bool is_at(const Placement& placement, const Listener* listener, const Text& host) {
  return placement.listener.get() == listener && placement.host == host;
}

// `entries` are in order of seniority.
std::vector<proxy::RoutePointer> in_order(const std::vector<RouteEntry*>& entries, const Listener& listener,
                                          const Text& host) {
  std::multimap<uint64_t, const proxy::RoutePointer*, std::greater<>> ranked;  // equals stay in order
  for (const RouteEntry* entry : entries) {
    std::optional<uint64_t> closeness;
    for (const Placement& placement : entry->placements) {
      if (is_at(placement, &listener, host) && entry->is_served_at(placement))
        closeness = std::max<uint64_t>(closeness.value_or(0), placement.closeness);
    }
    if (!closeness) continue;
    for (const RankedRoute& each : entry->routes) {
      if (each.listener_port == 0 || each.listener_port == listener.port)
        ranked.emplace(*closeness << 32 | each.rank, &each.route);
    }
  }
  if (listener.relays() && !ranked.empty()) return {*ranked.begin()->second};
  std::vector<proxy::RoutePointer> routes;
  routes.reserve(ranked.size());
  for (const auto& [rank, route] : ranked) routes.push_back(*route);
  return routes;
}

}  // namespace

const Sites::Holder* Sites::holder_over(const Holders& holders, const Place& place) {
  for (Text name = place.second;; name = Text(wider_than(name))) {
    if (const auto found = holders.find({place.first, name}); found != holders.end()) return &found->second;
    if (name.empty()) return nullptr;
  }
}

// `holders` are all from Gateways that are no younger.
Flaw Sites::obstacle_to(const Listener& listener, const Holders& holders, const kube::Store& store) {
  const auto neighbour = holders.lower_bound({listener.served_port, {}});
  if (neighbour != holders.end() && neighbour->first.first == listener.served_port &&
      neighbour->second.listener->transport() != listener.transport()) {
    return {"ProtocolConflict", std::format("Gateway {} has this port for another protocol",
                                            neighbour->second.listener->gateway.key.text())};
  }
  const Holder* holder = holder_over(holders, {listener.served_port, listener.hostname});
  if (!holder) return {};
  const Listener& older = *holder->listener;
  const Key& owner = older.gateway.key;
  if (older.hostname == listener.hostname)
    return {"HostnameConflict", std::format("Gateway {} has this port and hostname", owner.text())};
  // A listener takes its names from a wider one, which must not be a way round that one's allowedRoutes.
  const Text& ns = listener.gateway.key.ns;
  if (owner.ns == ns || admits(older.namespaces, owner.ns, ns, store)) return {};
  return {"HostnameConflict",
          std::format("Gateway {} has a listener over this hostname, which does not allow namespace {}", owner.text(),
                      ns.view())};
}

void Sites::share_out(const Gateways& gateways, const std::set<uint16_t>& taken, const kube::Store& store) {
  std::map<Seniority, const GatewayEntry*> oldest_first;
  for (const auto& [key, gateway] : gateways) oldest_first.emplace(gateway.seniority, &gateway);
  Holders holders;
  open_.clear();
  has_passthrough_ = false;
  for (const auto& [seniority, gateway] : oldest_first) {
    for (const auto& listener : gateway->listeners) {
      if (!listener->claims()) continue;
      const Flaw obstacle = taken.contains(listener->served_port)
                                ? Flaw{"PortUnavailable", "a TCP service has this port"}
                                : obstacle_to(*listener, holders, store);
      if (std::exchange(listener->displaced, obstacle) != obstacle) touched_.insert({Kind::gateway, seniority.key});
      if (obstacle) continue;
      const Holder* wider = holder_over(holders, {listener->served_port, listener->hostname});
      if (listener->refused && wider && wider->listener->gateway.key != seniority.key) continue;
      holders[{listener->served_port, listener->hostname}] = {listener, listener->serves(), listener->offer};
      if (listener->serves()) open_[listener->served_port] = listener->transport();
      has_passthrough_ |= listener->protocol == Listener::Protocol::tls;
    }
  }
  note_changes(holders, holders_);
  note_changes(holders_, holders);
  holders_ = std::move(holders);
}

void Sites::note_changes(const Holders& from, const Holders& to) {
  for (const auto& [place, holder] : from) {
    const auto other = to.find(place);
    const bool same =
        other != to.end() && other->second.listener == holder.listener && other->second.serves == holder.serves;
    if (!same || other->second.offer != holder.offer) stale_.insert(place);
    const bool has_names_under_it = place.second.empty() || place.second.view().starts_with('*');
    if (same || !has_names_under_it) continue;
    for (auto at = entries_.lower_bound({{place.first, {}}, nullptr});
         at != entries_.end() && at->first.first == place.first; ++at) {
      if (covers(place.second, at->first.second)) stale_.insert(at->first);
    }
  }
}

void Sites::count(const RouteEntry& entry, int change) {
  std::set<Listener*> listeners;
  for (const Placement& placement : entry.placements) {
    if (entry.outcome->any_valid && entry.is_served_at(placement)) listeners.insert(placement.listener.get());
  }
  for (Listener* listener : listeners) {
    listener->attached_routes += change;
    touched_.insert({Kind::gateway, listener->gateway.key});
  }
}

void Sites::add(RouteEntry& entry) {
  count(entry, 1);
  for (const Placement& placement : entry.placements)
    entries_.emplace(*stale_.emplace(placement.listener->served_port, placement.host).first, &entry);
}

void Sites::remove(RouteEntry& entry) {
  count(entry, -1);
  for (const Placement& placement : entry.placements)
    entries_.erase({*stale_.emplace(placement.listener->served_port, placement.host).first, &entry});
}

std::vector<RouteEntry*> Sites::entries_at(const Place& place) const {
  std::vector<RouteEntry*> found;
  for (auto at = entries_.lower_bound({place, nullptr}); at != entries_.end() && at->first == place; ++at) {
    found.push_back(at->second);
  }
  std::sort(found.begin(), found.end(), [](const RouteEntry* a, const RouteEntry* b) {
    return a->seniority.key == b->seniority.key && a->seniority.created == b->seniority.created
               ? a->kind < b->kind
               : a->seniority < b->seniority;
  });
  return found;
}

// HTTPRoutes and GRPCRoutes are never merged: a name is for the kind of its oldest route.
void Sites::keep_kinds_apart(const Place& place, const Listener* listener, const std::vector<RouteEntry*>& entries) {
  const auto first = std::ranges::find_if(entries, [&](const RouteEntry* entry) {
    return entry->outcome->any_valid && std::ranges::any_of(entry->placements, [&](const Placement& each) {
             return is_at(each, listener, place.second);
           });
  });
  for (RouteEntry* entry : entries) {
    for (Placement& placement : entry->placements) {
      if (Place(placement.listener->served_port, placement.host) != place) continue;
      const Kind kind = first != entries.end() && placement.listener.get() == listener ? (*first)->kind : entry->kind;
      if (placement.first_kind == kind) continue;
      count(*entry, -1);
      placement.first_kind = kind;
      count(*entry, 1);
      touched_.insert(entry->id());
    }
  }
}

std::shared_ptr<const proxy::Site> Sites::merge(const Place& place) {
  const Holder* holder = holder_over(holders_, place);
  const Listener* listener = holder ? holder->listener.get() : nullptr;
  const std::vector<RouteEntry*> entries = entries_at(place);
  keep_kinds_apart(place, listener, entries);
  if (!listener) return nullptr;
  std::vector<proxy::RoutePointer> routes;
  if (holder->serves) routes = in_order(entries, *listener, place.second);
  const bool is_listener = listener->hostname == place.second;
  if (routes.empty() && !is_listener) return nullptr;
  auto site = std::make_shared<proxy::Site>(std::move(routes));
  site->created = std::max(listener->gateway.created, site->routes().empty() ? 0 : site->oldest());
  site->is_listener = is_listener;
  site->relays = listener->relays();
  if (is_listener && holder->serves) site->offer = holder->offer;
  return site;
}

bool Sites::merge_stale() {
  std::map<uint16_t, proxy::Port> changed;
  for (const Place& place : std::exchange(stale_, {})) {
    const auto [port, is_new] = changed.try_emplace(place.first);
    if (is_new && ports_.contains(place.first)) port->second = *ports_.extract(place.first).mapped();
    if (auto site = merge(place)) {
      port->second.sites[place.second.str()] = std::move(site);
    } else {
      port->second.sites.erase(place.second.str());
    }
  }
  for (auto& [number, port] : changed) {
    if (const auto open = open_.find(number); open != open_.end()) port.transport = open->second;
    if (!port.sites.empty()) ports_[number] = std::make_shared<proxy::Port>(std::move(port));
  }
  return !changed.empty();
}

void Sites::add_to(proxy::RouteTable& table) const {
  for (const auto& [number, port] : ports_) {
    if (open_.contains(number)) table.ports.emplace(number, port);
  }
  table.has_passthrough |= has_passthrough_;
}

std::string Sites::why_unreachable(const RouteEntry& entry, const Placement& placement) const {
  const Listener& listener = *placement.listener;
  const Place place{listener.served_port, placement.host};
  const Holder* holder = holder_over(holders_, place);
  if (!listener.serves() || !holder)
    return std::format("listener {} of Gateway {} does not serve", listener.name, listener.gateway.key.text());
  const Listener* closest = holder->listener.get();
  if (closest != &listener) {
    const auto is_there = [&](const Placement& each) { return each.listener.get() == closest; };
    return std::ranges::any_of(entry.placements, is_there)
               ? ""
               : std::format("listener {} of Gateway {} is closer to it", closest->name, closest->gateway.key.text());
  }
  if (!listener.relays() || entry.routes.empty()) return {};
  const auto routes = in_order(entries_at(place), listener, place.second);
  return routes.empty() || routes[0] == entry.routes[0].route ? "" : routes[0]->name + " comes first";
}

}  // namespace fairlead::gateway_api
