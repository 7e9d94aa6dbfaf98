#pragma once

#include <set>

#include "kube/api_client.h"
#include "kube/backoff.h"
#include "kube/objects.h"

namespace fairlead::kube {

// Asks which kinds of the Gateway API the cluster serves, until it serves them all. That needs no permission, so a
// cluster without them sees no refused request.
class Discovery {
 public:
  // `on_answer` is given each kind once. Failures count as an answer only while `server_works`.
  Discovery(ApiClient& api, bool once, std::function<bool()> server_works,
            std::function<void(const std::vector<Kind>&)> on_answer);

  bool answered() const { return answered_; }

 private:
  void on_response(const Response& response);

  ApiClient& api_;
  bool once_;
  std::function<bool()> server_works_;
  std::function<void(const std::vector<Kind>&)> on_answer_;
  std::set<Kind> missing_;
  bool answered_ = false;
  int failures_ = 0;
  Backoff backoff_;
  ApiClient::Ticket ticket_;
  net::Timer next_request_;
};

}  // namespace fairlead::kube
