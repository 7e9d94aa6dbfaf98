#pragma once

#include <string>
#include <unordered_map>

#include "ingress/pool.h"
#include "kube/store.h"
#include "policy/policy.h"

namespace fairlead::ingress {

// Keeps what Services with many endpoints resolved to, until the store changes. Otherwise each path that leads to one
// would gather them all again.
class LargeBackends {
 public:
  policy::BackendPointer find(const Recipe& question, const kube::Store& store) {
    if (std::exchange(store_version_, store.version()) != store.version() && !answers_.empty()) answers_ = {};
    const auto found = answers_.find(question.bytes());
    return found == answers_.end() ? nullptr : found->second;
  }

  // After a find() that gave nothing.
  void offer(const Recipe& question, const policy::BackendPointer& backend) {
    if (backend->addresses.size() >= kLarge) answers_.emplace(question.bytes(), backend);
  }

 private:
  static constexpr size_t kLarge = 64;

  uint64_t store_version_ = 0;
  std::unordered_map<std::string, policy::BackendPointer> answers_;
};

}  // namespace fairlead::ingress
