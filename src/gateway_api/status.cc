#include "gateway_api/status.h"

#include "http/escapes.h"
#include "kube/resource.h"
#include "net/calendar.h"
#include "net/diagnostics.h"

namespace fairlead::gateway_api {
namespace {

Node scalar(std::string_view key, std::string_view text) {
  return {.type = Node::Type::scalar, .key = std::string(key), .text = std::string(text)};
}
Node map_of(std::vector<Node> members, std::string_view key = {}) {
  return {.type = Node::Type::map, .key = std::string(key), .children = std::move(members)};
}
Node list_of(std::string_view key, std::vector<Node> items) {
  return {.type = Node::Type::list, .key = std::string(key), .children = std::move(items)};
}

struct Condition {
  std::string_view type;
  bool status;
  std::string_view reason;
  std::string message{};
};

// True unless there is a flaw.
Condition unless(std::string_view type, const Flaw& flaw) {
  return {type, !flaw, flaw ? flaw.reason : type, flaw.message};
}

bool is_same_reference(const Node& a, const Node& b) {
  return std::ranges::all_of(std::array{"group", "kind", "namespace", "name", "sectionName", "port"},
                             [&](const char* field) { return a[field].text == b[field].text; });
}

class StatusMaker {
 public:
  StatusMaker(const kube::Packed& object, const Translator& translator, const std::vector<std::string>& addresses)
      : object_(object),
        translator_(translator),
        addresses_(addresses),
        status_(kube::unpack(object.kind, kube::Part::status, object.status)) {}

  // Unset if the object is not ours, or its translation is behind it or waits for something.
  std::optional<Node> make() const {
    const Key key = object_.key();
    if (const RouteEntry* route = translator_.route({object_.kind, key})) {
      if (route->generation == object_.generation) return for_route(*route);
    } else if (object_.kind == Kind::gateway) {
      const GatewayEntry* gateway = translator_.gateway(key);
      if (gateway && gateway->generation == object_.generation && !gateway->waits) return for_gateway(*gateway);
    } else if (object_.kind == Kind::backend_tls_policy && translator_.policies().all().contains(key)) {
      const TlsPolicy& policy = translator_.policies().all().at(key);
      if (policy.generation == object_.generation && !policy.waits) return for_policy(policy);
    } else if (object_.kind == Kind::gateway_class && why_not_ours(object_, translator_.resources()).empty()) {
      return map_of({conditions({unless("Accepted", flaw_of_class(object_))}, status_), status_["supportedFeatures"]});
    }
    return std::nullopt;
  }

 private:
  struct Entry {
    Node reference;
    std::vector<Condition> conditions;
  };

  // In the place of those that `owner` has.
  Node conditions(const std::vector<Condition>& wanted, const Node& owner) const {
    constexpr std::array<std::string_view, 5> kOurs{"Accepted", "Programmed", "ResolvedRefs", "Conflicted",
                                                    "PartiallyInvalid"};
    const auto type_of = [](const Node& condition) -> std::string_view { return condition["type"].text; };
    std::vector<Node> all = owner["conditions"].children;
    std::erase_if(all, [&](const Node& each) {
      return std::ranges::contains(kOurs, type_of(each)) &&
             !std::ranges::contains(wanted, type_of(each), &Condition::type);
    });
    for (const Condition& condition : wanted) {
      const auto found = std::ranges::find(all, condition.type, type_of);
      Node& place = found == all.end() ? all.emplace_back() : *found;
      const std::string_view status = condition.status ? "True" : "False";
      const std::string since =
          place["status"].text == status ? place["lastTransitionTime"].text : net::utc_now<std::chrono::seconds>();
      // In ASCII, so that it reads back as it was written.
      place = map_of({scalar("type", condition.type), scalar("status", status), scalar("reason", condition.reason),
                      scalar("message", http::percent_encode(net::shortened(condition.message, 1000))),
                      scalar("observedGeneration", std::to_string(object_.generation)),
                      scalar("lastTransitionTime", since)});
    }
    return list_of("conditions", std::move(all));
  }

  // A list in which each controller has entries of its own.
  std::optional<Node> shared_list(std::string_view list, std::string_view reference, size_t most,
                                  std::vector<Entry> wanted) const {
    const std::string& controller = translator_.resources().options.gateway_controller;
    if (wanted.empty() && status_[list].children.empty()) return std::nullopt;
    std::vector<Node> all;
    const auto add = [&](const Entry& entry, const Node& old) {
      all.push_back(map_of({map_of(entry.reference.children, reference), scalar("controllerName", controller),
                            conditions(entry.conditions, old)}));
    };
    for (const Node& old : status_[list].children) {
      const auto same = std::ranges::find_if(
          wanted, [&](const Entry& each) { return is_same_reference(each.reference, old[reference]); });
      if (old["controllerName"].text != controller) {
        all.push_back(old);
      } else if (same != wanted.end()) {
        add(*same, old);
        wanted.erase(same);
      }
    }
    for (const Entry& entry : wanted) {
      if (all.size() < most) add(entry, {});
    }
    return map_of({list_of(list, std::move(all))});
  }

  std::optional<Node> for_route(const RouteEntry& route) const {
    const Outcome& outcome = *route.outcome;
    std::vector<Entry> parents;
    for (const Outcome::Parent& parent : outcome.parents) {
      const Flaw refusal = route.refusal_by(parents.size());
      parents.push_back({parent.reference, {unless("Accepted", refusal), unless("ResolvedRefs", outcome.unresolved)}});
      if (outcome.invalid && !refusal)
        parents.back().conditions.push_back(
            {"PartiallyInvalid", true, "UnsupportedValue", "Dropped Rule " + outcome.invalid.message});
    }
    return shared_list("parents", "parentRef", 32, std::move(parents));
  }

  std::optional<Node> for_policy(const TlsPolicy& policy) const {
    std::vector<Entry> ancestors;
    for (const Key& gateway : translator_.ancestors_of(policy)) {
      ancestors.push_back(
          {map_of({scalar("group", kube::kGatewayGroup), scalar("kind", "Gateway"), scalar("namespace", gateway.ns),
                   scalar("name", gateway.name)}),
           {unless("Accepted", translator_.policies().refusal_of(policy)), unless("ResolvedRefs", policy.unresolved)}});
    }
    return shared_list("ancestors", "ancestorRef", 16, std::move(ancestors));
  }

  Node for_listener(const Listener& listener, const Flaw& refusal) const {
    std::vector<Node> kinds;
    kinds.reserve(listener.kinds.size());
    for (const Kind kind : listener.kinds)
      kinds.push_back(map_of({scalar("group", kube::kGatewayGroup), scalar("kind", name_of(kind))}));
    const Flaw& conflict = listener.conflict ? listener.conflict : listener.displaced;
    const bool conflicted = conflict.reason.ends_with("Conflict");
    const Flaw idle =
        refusal || !listener.serves() ? Flaw{"Invalid", (refusal ? refusal : listener.unresolved).message} : Flaw();
    const std::vector<Node>& before = status_["listeners"].children;
    const auto old = std::ranges::find_if(before, [&](const Node& each) { return each["name"].text == listener.name; });
    return map_of({scalar("name", listener.name), list_of("supportedKinds", std::move(kinds)),
                   scalar("attachedRoutes", std::to_string(listener.attached_routes)),
                   conditions({unless("Accepted", refusal), unless("Programmed", idle),
                               unless("ResolvedRefs", listener.unresolved),
                               conflicted ? Condition{"Conflicted", true, conflict.reason, conflict.message}
                                          : Condition{"Conflicted", false, "NoConflicts"}},
                              old == before.end() ? Node() : *old)});
  }

  Flaw flaw_of_addresses() const {
    const Node spec = kube::spec_of(object_);
    for (const Node& address : spec["addresses"].children) {
      const std::string& value = address["value"].text;
      if (value.empty() && addresses_.empty()) return {"AddressNotAssigned", "the gateway publishes no address"};
      if (!value.empty() && !std::ranges::contains(addresses_, value))
        return {"AddressNotUsable", value + " is not one of the addresses that the gateway publishes"};
    }
    return {};
  }

  Node for_gateway(const GatewayEntry& gateway) const {
    std::vector<Node> listeners;
    std::string refused;
    bool any_accepted = false;
    bool any_serves = false;
    for (const auto& listener : gateway.listeners) {
      const Flaw refusal = translator_.refusal_of(*listener);
      listeners.push_back(for_listener(*listener, refusal));
      if (refusal) refused += (refused.empty() ? "these listeners are not accepted: " : ", ") + listener->name;
      any_accepted |= !refusal;
      any_serves |= !refusal && listener->serves();
    }
    const Condition accepted = gateway.refused || refused.empty()
                                   ? unless("Accepted", gateway.refused)
                                   : Condition{"Accepted", any_accepted, "ListenersNotValid", refused};
    std::vector<Node> addresses;
    for (const std::string& address : addresses_) {
      if (addresses.size() < 16)
        addresses.push_back(map_of(
            {scalar("type", net::Address::parse_ip(address) ? "IPAddress" : "Hostname"), scalar("value", address)}));
    }
    return map_of({list_of("addresses", std::move(addresses)), list_of("listeners", std::move(listeners)),
                   conditions({accepted, unless("Programmed", any_serves ? flaw_of_addresses()
                                                                         : Flaw{"Invalid", "no listener serves"})},
                              status_)});
  }

  const kube::Packed& object_;
  const Translator& translator_;
  const std::vector<std::string>& addresses_;
  Node status_;
};

}  // namespace

std::optional<Text> status_due(const kube::Packed& object, const Translator& translator,
                               const std::vector<std::string>& addresses) {
  const std::optional<Node> status = StatusMaker(object, translator, addresses).make();
  if (!status) return std::nullopt;
  Text packed = kube::pack(object.kind, kube::Part::status, *status);
  return packed == object.status ? std::nullopt : std::optional(std::move(packed));
}

}  // namespace fairlead::gateway_api
