#pragma once

#include "gateway_api/backend_tls.h"
#include "gateway_api/grants.h"

namespace fairlead::gateway_api {

// Follows the references of one route to its backends, and keeps what was wrong with them.
struct References {
  struct Backend {
    policy::BackendPointer backend{};
    std::string problem{};  // if it is null
  };
  Backend resolve(const Node& reference);

  const kube::Packed& route;
  Lookup& lookup;
  const TlsPolicies& policies;
  const Grants& grants;
  Flaw unresolved{};
  Findings findings{};
};

}  // namespace fairlead::gateway_api
