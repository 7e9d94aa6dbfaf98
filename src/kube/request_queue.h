#pragma once

#include <map>
#include <set>

#include "kube/api_client.h"
#include "kube/backoff.h"
#include "kube/objects.h"

namespace fairlead::kube {

// Objects that need a request. Only so many are under way at once, never two for one object, and all pause after a
// failure.
class RequestQueue {
 public:
  struct Job {
    Request request;
    // False to have the object queued again after a pause.
    std::function<bool(const Response&)> on_response;
  };
  // Asked when the object's turn comes. It may find that there is nothing to do.
  using Prepare = std::function<std::optional<Job>(const Key&)>;

  RequestQueue(ApiClient& api, size_t width, Prepare prepare)
      : api_(api), width_(width), prepare_(std::move(prepare)) {}

  void add(const Key& key);

 private:
  void run();
  void on_response(const Key& key, bool done, net::Duration retry_after);

  ApiClient& api_;
  size_t width_;
  Prepare prepare_;
  std::set<Key> waiting_;
  Key last_;  // turns go round from here, so that one object that always fails starves no other
  std::map<Key, ApiClient::Ticket> under_way_;
  Backoff backoff_;
  bool paused_ = false;
  net::Timer next_run_{[this] { run(); }};
};

}  // namespace fairlead::kube
