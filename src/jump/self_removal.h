#pragma once

#include <functional>
#include <optional>
#include <string>

#include "jump/pods.h"
#include "kube/problem_log.h"

namespace fairlead::jump {

// Deletes our Service and then our pod, once no pod has matched for long enough and nobody is logged in.
class SelfRemoval {
 public:
  SelfRemoval(kube::ApiClient& api, Pods& pods, const Options& options, std::function<void()> on_removed);

  // To be called whenever the pods or the logins have changed.
  void reconsider(bool in_use);

 private:
  void attempt();
  void remove(std::string_view plural, std::function<void()> then);
  void try_again(const std::string& reason);

  kube::ApiClient& api_;
  Pods& pods_;
  const Options& options_;
  std::function<void()> on_removed_;
  // Only time in which the API server is known to have no pods counts.
  net::Duration counted_{};
  std::optional<net::Time> counting_since_;
  kube::ProblemLog problems_;
  kube::Backoff backoff_;
  kube::ApiClient::Ticket request_;
  net::Timer next_attempt_{[this] { attempt(); }};
};

}  // namespace fairlead::jump
