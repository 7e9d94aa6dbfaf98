#pragma once

#include <functional>
#include <optional>
#include <string>

#include "jump/pods.h"
#include "kube/problem_log.h"

namespace fairlead::jump {

// Deletes our Service and then our pod, once no pod has matched for long enough and nobody is logged in.
// If it is needed again between the two, it puts the Service back.
class SelfRemoval {
 public:
  SelfRemoval(kube::ApiClient& api, Pods& pods, const Options& options, std::function<void()> on_removed);

  // To be called whenever the pods or the logins have changed.
  void reconsider(bool in_use);

 private:
  void attempt();
  bool is_needed() const { return in_use_ || !pods_.empty(); }
  std::string own_path(std::string_view plural) const;
  void remove(std::string_view plural, std::function<void()> then);
  void retry_deleting(std::string_view plural, const kube::Response& response);
  void go_on_to_pod();
  void restore_service();
  void try_again(const std::string& reason);

  kube::ApiClient& api_;
  Pods& pods_;
  const Options& options_;
  std::function<void()> on_removed_;
  // Only time in which the API server is known to have no pods counts.
  net::Duration counted_{};
  std::optional<net::Time> counting_since_;
  bool in_use_ = false;
  bool writing_ = false;         // a write is never cancelled, as we could not tell what became of it
  std::string deleted_service_;  // its JSON, until it is back
  kube::ProblemLog problems_;
  kube::Backoff backoff_;
  kube::ApiClient::Ticket request_;
  net::Timer next_attempt_{[this] { attempt(); }};
};

}  // namespace fairlead::jump
