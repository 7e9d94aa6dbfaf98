#pragma once

#include <vector>

#include "ingress/precedence.h"

namespace fairlead::ingress {

struct HostOutcome {
  std::shared_ptr<const proxy::VirtualHost> routes{};  // null if requests are to go to a wider host
  std::shared_ptr<const proxy::SecureHost> secure{};   // null if there is nothing to say
  FindingsByEntry findings{};
  bool follows_wildcard = false;  // it is to be merged again after its wildcard is
};

struct HostInputs {
  const kube::Text& name;
  const std::vector<Entry*>& entries;           // all that name it, in order of seniority
  const std::vector<Entry*>* wildcard_entries;  // the same for the wildcard over it, or null
  Entry* common_default;                        // --default-backend-service, or null
  const Defaults& defaults;
  Resources& resources;
  const proxy::RouteTable& table;  // for an alias, its host must be up to date here
};

// `*.b.c` for `a.b.c`. Empty for a name that no wildcard can cover.
std::string wildcard_over(std::string_view host);

// The protected Ingress for `wildcard` that keeps `host` from those who name it, or null. It does so if it is earlier
// than all that route the host, and its own namespace is not among them. Both lists are in order of seniority.
const Entry* keeper_of(const kube::Text& host, const std::vector<Entry*>& entries, const kube::Text& wildcard,
                       const std::vector<Entry*>& wildcard_entries);

// Merges what the Ingresses say about one host.
HostOutcome merge_host(const HostInputs& inputs);

}  // namespace fairlead::ingress
