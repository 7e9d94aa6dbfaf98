#pragma once

#include <algorithm>

#include "tunnel/cluster.h"

namespace fairlead::tunnel {

// Turns what one user named into a pod that they may reach. Until their right is known, every refusal is the same 403.
class PodFinder {
 public:
  struct Found {
    Pod pod;
    uint16_t port;
  };

  // `served` is empty for all namespaces.
  PodFinder(Cluster& cluster, const std::vector<std::string>& served, const Identity& user)
      : cluster_(cluster), served_(served), user_(user) {}

  // Throws Refusal.
  Task<Found> find(Wish wish);
  Task<std::vector<Pod>> reachable(std::string ns);

 private:
  Task<Found> named(std::string ns, std::string name, uint16_t port, bool or_cluster);
  Task<Found> member_of(std::string ns, bool service, std::string name, uint16_t port);
  Task<std::optional<Pod>> skypilot_head(std::string ns, std::string name);
  Task<std::optional<Pod>> namesake_at_home(Wish wish);
  Task<std::vector<Pod>> gather(std::string ns, std::string selector, std::function<bool(const Pod&)> keep);
  Task<bool> may_reach_all_of(std::string ns);
  Task<bool> may_reach(const Pod& pod);
  bool is_served(const std::string& ns) const { return served_.empty() || std::ranges::contains(served_, ns); }
  std::string home() const;
  Refusal forbidden(const std::string& what, const std::string& ns) const;

  Cluster& cluster_;
  const std::vector<std::string>& served_;
  const Identity& user_;
  std::map<std::string, bool> whole_namespaces_;
  size_t single_reviews_ = 0;
};

}  // namespace fairlead::tunnel
