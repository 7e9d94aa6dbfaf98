#pragma once

#include <vector>

#include "ingress/precedence.h"

namespace fairlead::ingress {

struct HostOutcome {
  std::shared_ptr<const proxy::VirtualHost> routes{};  // null if requests are to go to a wider host
  std::shared_ptr<const proxy::SecureHost> secure{};   // null if there is nothing to say
  FindingsByEntry findings{};
};

struct HostInputs {
  const kube::Text& name;
  const std::vector<Entry*>& entries;  // all that name it, in order of seniority
  Entry* common_default;               // --default-backend-service, or null
  const Defaults& defaults;
  Resources& resources;
  const proxy::RouteTable& table;  // for an alias, its host must be up to date here
};

// Merges what the Ingresses say about one host.
HostOutcome merge_host(const HostInputs& inputs);

}  // namespace fairlead::ingress
