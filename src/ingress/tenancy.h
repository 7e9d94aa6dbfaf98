#pragma once

#include <unordered_map>

#include "ingress/host.h"

namespace fairlead::ingress {

// What one namespace's Ingresses say about a host.
struct Tenant {
  uint32_t since = UINT32_MAX;
  bool regex = false;
  const Entry* client_rule = nullptr;
  const Entry* closed_by = nullptr;
};

// The namespaces that have rules for one host, and which came first.
class Tenancy {
 public:
  explicit Tenancy(const HostInputs& inputs);

  // Those with rules for the host, in order of seniority.
  const std::vector<Entry*>& ruling() const { return ruling_; }
  const Entry* owner() const { return ruling_.empty() ? nullptr : ruling_[0]; }
  bool includes(std::string_view ns) const { return tenants_.contains(ns); }
  const Tenant& of(const Entry* ruling) const { return tenants_.at(ruling->key.ns); }

  // Whether it was here before every other namespace, so that what it says of the whole host breaks nobody's routes.
  bool came_first(const Entry* entry) const;
  // Not the opposite: an Ingress of the owner's that is as old as the first guest is neither.
  bool came_after_another(const Entry* entry) const;

  // The demand for client certificates of the first namespace that makes one, or null.
  const Entry* client_rule() const { return client_rule_; }
  // A namespace that joins a host accepts the demand that is there. One that was there before is not bound by it.
  const Entry* client_rule_for(const Entry* ruling) const;

 private:
  std::vector<Entry*> ruling_;
  const Entry* first_guest_ = nullptr;  // the first of them from a second namespace
  std::unordered_map<std::string_view, Tenant> tenants_;
  const Entry* client_rule_ = nullptr;
};

// The Ingress whose rule, or else whose alias, has the first claim to the host. Null if there is none.
const Entry* first_to_route(const std::vector<Entry*>& entries, const kube::Text& host);

// `*.b.c` for `a.b.c`. Empty for a name that no wildcard can cover.
std::string wildcard_over(std::string_view host);

// The protected Ingress for `wildcard` that keeps `host` from those who name it, or null. It does so if it is earlier
// than all that route the host, and its own namespace is not among them. Both lists are in order of seniority.
const Entry* keeper_of(const kube::Text& host, const std::vector<Entry*>& entries, const kube::Text& wildcard,
                       const std::vector<Entry*>& wildcard_entries);

}  // namespace fairlead::ingress
