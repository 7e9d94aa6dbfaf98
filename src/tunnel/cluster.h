#pragma once

#include <functional>
#include <optional>

#include "kube/api_client.h"
#include "tunnel/petition.h"
#include "tunnel/pod.h"
#include "tunnel/task.h"

namespace fairlead::tunnel {

// The questions that tunnels put to the API server. Each throws a Refusal with 503 if it gets no answer.
class Cluster {
 public:
  explicit Cluster(const kube::Config& config) : api_(config) {}

  Task<std::optional<Identity>> review_token(std::string token);
  // Whether the user may port-forward to that pod. An empty `pod` or `ns` stands for every one.
  Task<bool> may_reach(const Identity& user, std::string ns, std::string pod);
  // A null node if there is none.
  Task<kube::Node> get(std::string path);
  // Those that are running, and that `keep` accepts. An empty `ns` stands for all.
  Task<std::vector<Pod>> running_pods(std::string ns, std::string selector, std::function<bool(const Pod&)> keep);

  std::shared_ptr<const kube::Access> access() { return api_.access(); }
  bool is_around_us() const { return api_.config().in_cluster; }

 private:
  Task<kube::Node> ask(std::string path, std::string body);

  kube::ApiClient api_;
};

}  // namespace fairlead::tunnel
