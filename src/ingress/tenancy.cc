#include "ingress/tenancy.h"

#include <format>

#include "ingress/routes.h"

namespace fairlead::ingress {
namespace {

// The first that requires a certificate or, failing that, the first.
const Entry* stricter(const Entry* first, const Entry* second) {
  if (!first || !second) return first ? first : second;
  return !first->profile->requires_client_certificate() && second->profile->requires_client_certificate() ? second
                                                                                                          : first;
}

}  // namespace

Tenancy::Tenancy(const HostInputs& inputs) {
  for (Entry* entry : inputs.entries) {
    if (!entry->has_rule_for(inputs.name)) continue;
    const Profile& profile = *entry->profile;
    ruling_.push_back(entry);
    if (!first_guest_ && entry->key.ns != ruling_[0]->key.ns) first_guest_ = entry;
    Tenant& tenant = tenants_[entry->key.ns];
    tenant.since = std::min(tenant.since, entry->created);
    inputs.for_each_path(entry, [&](const Path& path) { tenant.regex |= asks_for_regex(profile, path); });
    if (profile.closes_host && !tenant.closed_by) tenant.closed_by = entry;
    if (profile.judges_clients()) {
      tenant.client_rule = stricter(tenant.client_rule, entry);
      if (!client_rule_ || client_rule_->key.ns == entry->key.ns) client_rule_ = tenant.client_rule;
    }
  }
}

bool Tenancy::came_first(const Entry* entry) const {
  if (ruling_.empty()) return true;
  return entry->key.ns == ruling_[0]->key.ns && (!first_guest_ || entry->created < first_guest_->created);
}

bool Tenancy::came_after_another(const Entry* entry) const {
  return first_guest_ && (entry->key.ns != ruling_[0]->key.ns || entry->created > first_guest_->created);
}

const Entry* Tenancy::client_rule_for(const Entry* ruling) const {
  const Tenant& tenant = of(ruling);
  const Entry* rule = stricter(ruling->profile->judges_clients() ? ruling : nullptr, tenant.client_rule);
  if (!client_rule_) return rule;
  const bool binds = client_rule_->profile->client_certificate ? client_rule_->created <= tenant.since
                                                               : client_rule_->created < tenant.since;
  return binds ? stricter(rule, client_rule_) : rule;
}

const Entry* first_to_route(const std::vector<Entry*>& entries, const kube::Text& host) {
  for (const Entry* entry : entries) {
    if (entry->has_rule_for(host)) return entry;
  }
  for (const Name::Use use : {Name::Use::alias, Name::Use::www}) {
    const auto is_it = [&](const Name& name) { return name.host == host && name.use == use; };
    for (const Entry* entry : entries) {
      if (std::ranges::any_of(entry->names, is_it)) return entry;
    }
  }
  return nullptr;
}

std::string wildcard_over(std::string_view host) {
  const size_t dot = host.find('.');
  return dot == std::string_view::npos || host.starts_with('*') ? "" : std::format("*{}", host.substr(dot));
}

const Entry* keeper_of(const kube::Text& host, const std::vector<Entry*>& entries, const kube::Text& wildcard,
                       const std::vector<Entry*>& wildcard_entries) {
  const Entry* first = first_to_route(entries, host);
  for (const Entry* keeper : wildcard_entries) {
    if (!first || keeper->created >= first->created) break;
    if (!keeper->profile->is_protected || !keeper->has_rule_for(wildcard)) continue;
    const auto gives_it_up = [&](const Entry* each) {
      return each->key.ns == keeper->key.ns && (each == first || each->has_rule_for(host));
    };
    return std::ranges::any_of(entries, gives_it_up) ? nullptr : keeper;
  }
  return nullptr;
}

}  // namespace fairlead::ingress
