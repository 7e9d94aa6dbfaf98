#pragma once

#include "gateway_api/references.h"

namespace fairlead::gateway_api {

// What a rule's filters and time-outs come to, with those of one backend.
struct Treatment {
  // These two throw Invalid for what cannot be applied.
  void add_filters(const Node& filters, References& references);
  void set_timeouts(const Node& timeouts);
  // Null if there is nothing to do. A redirect that names no scheme or port goes to `listener_port`.
  std::shared_ptr<const policy::Policy> policy_for(uint16_t listener_port, bool listener_has_tls) const;

  std::optional<policy::Policy> policy;
  Node redirect;
  std::optional<std::string> new_prefix;
  std::optional<std::string> new_path;
  bool rewrites = false;
};

[[noreturn]] void unsupported(const std::string& why);

}  // namespace fairlead::gateway_api
