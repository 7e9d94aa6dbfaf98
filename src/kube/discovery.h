#pragma once

#include <set>

#include "kube/api_client.h"
#include "kube/backoff.h"
#include "kube/cluster.h"

namespace fairlead::kube {

// Asks which kinds of the Gateway API the cluster serves, until it serves them all. That needs no permission, so a
// cluster without them sees no refused request.
class Discovery {
 public:
  // `on_answer` is given each kind once. Lasting failures count as an answer, but only while `server_works`.
  Discovery(const Cluster& cluster, std::function<bool()> server_works,
            std::function<void(const std::vector<Kind>&)> on_answer);

  bool answered() const { return answered_; }

 private:
  void on_response(const Response& response);
  bool is_hopeless(const Response& response);

  const Cluster& cluster_;
  std::function<bool()> server_works_;
  std::function<void(const std::vector<Kind>&)> on_answer_;
  std::set<Kind> missing_;
  bool answered_ = false;
  int failures_ = 0;
  std::optional<net::Time> failing_since_;
  Backoff backoff_;
  ApiClient::Ticket ticket_;
  net::Timer next_request_;
};

}  // namespace fairlead::kube
