#pragma once

#include <map>
#include <set>

#include "gateway_api/terms.h"

namespace fairlead::gateway_api {

struct TlsPolicy {
  struct Target {
    Key service;
    Text port_name;  // empty for all
  };

  Seniority seniority;
  uint32_t generation = 0;
  std::vector<Target> targets{};
  std::shared_ptr<const net::TlsClient> tls{};  // null if it is refused, and then its targets cannot be reached
  Flaw refused{};
  Flaw unresolved{};
  std::vector<kube::Change> dependencies{};
  bool waits = false;  // for a ConfigMap
};

// The BackendTLSPolicies, by the Services that they are for.
class TlsPolicies {
 public:
  explicit TlsPolicies(ingress::Resources& resources) : resources_(resources) {}

  // Reads it again, and adds the Services that it was and is for.
  void refresh(const Key& key, std::set<Key>& services);

  const std::map<Key, TlsPolicy>& all() const { return policies_; }
  std::vector<const TlsPolicy*> on(const Key& service) const;
  // Null if there is none. One that names the port comes first, and then the oldest.
  const TlsPolicy* in_force(const Key& service, const Text& port_name) const;
  // Its own refusal, or one that its targets cause.
  Flaw refusal_of(const TlsPolicy& policy) const;

 private:
  const TlsPolicy* oldest_for(const Key& service, const Text& port_name) const;

  ingress::Resources& resources_;
  std::map<Key, TlsPolicy> policies_;
  std::set<std::pair<Key, Key>> by_service_;
};

}  // namespace fairlead::gateway_api
