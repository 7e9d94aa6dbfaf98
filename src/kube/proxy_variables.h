#pragma once

#include "kube/url.h"

namespace fairlead::kube {

// The proxy that HTTPS_PROXY or HTTP_PROXY names for `server`, unless NO_PROXY exempts it; the rules are kubectl's.
// Throws std::runtime_error if the variable is not a URL.
std::optional<Url> proxy_from_environment(const Url& server);

}  // namespace fairlead::kube
