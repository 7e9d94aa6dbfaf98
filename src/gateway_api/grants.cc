#include "gateway_api/grants.h"

#include <format>

#include "kube/resource.h"

namespace fairlead::gateway_api {
namespace {

bool grants(const kube::Packed& grant, const kube::Packed& from, Kind kind, const Text& name) {
  const Node spec = kube::spec_of(grant);
  const auto is_source = [&](const Node& each) {
    return each["group"].text == kube::kGatewayGroup && each["kind"].text == name_of(from.kind) &&
           from.ns == each["namespace"].text;
  };
  const auto is_target = [&](const Node& each) {
    return each["group"].text.empty() && each["kind"].text == name_of(kind) &&
           (each["name"].is_null() || name == each["name"].text);
  };
  return grant.problem.empty() && std::ranges::any_of(spec["from"].children, is_source) &&
         std::ranges::any_of(spec["to"].children, is_target);
}

}  // namespace

Key named_by(const Node& reference, Kind wanted, std::string_view if_other_kind, const kube::Packed& from) {
  const std::string& kind = reference["kind"].text;
  const std::string& ns = reference["namespace"].text;
  Key key{ns.empty() ? from.ns : Text(ns), Text(reference["name"].text)};
  if (!reference["group"].text.empty() || (!kind.empty() && kind != name_of(wanted))) {
    throw Invalid(if_other_kind, std::format("{} {} is not a {} of the core group", kind, key.text(), name_of(wanted)));
  }
  return key;
}

void Grants::refresh(const Key& grant, const kube::Store& store) {
  if (const auto old = guests_.extract(grant)) {
    for (const Text& guest : old.mapped()) by_guest_.erase({guest, grant});
  }
  const kube::Packed* object = store.packed(Kind::reference_grant, grant);
  if (!object) return;
  const Node spec = kube::spec_of(*object);
  for (const Node& source : spec["from"].children)
    by_guest_.emplace(*guests_[grant].emplace(source["namespace"].text).first, grant);
}

Key Grants::follow(const Node& reference, Kind wanted, std::string_view if_other_kind, const kube::Packed& from,
                   Lookup& lookup) const {
  Key key = named_by(reference, wanted, if_other_kind, from);
  if (key.ns == from.ns) return key;
  lookup.depend_on({Kind::reference_grant, {key.ns, {}}});
  for (auto at = by_guest_.lower_bound({from.ns, {key.ns, {}}});
       at != by_guest_.end() && at->first == from.ns && at->second.ns == key.ns; ++at) {
    const kube::Packed* grant = lookup.resources().store.packed(Kind::reference_grant, at->second);
    if (grant && grants(*grant, from, wanted, key.name)) return key;
  }
  throw Invalid("RefNotPermitted", std::format("{} {} needs a ReferenceGrant there, for {}s in {}", name_of(wanted),
                                               key.text(), name_of(from.kind), from.ns.view()));
}

}  // namespace fairlead::gateway_api
