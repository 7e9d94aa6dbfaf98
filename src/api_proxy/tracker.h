#pragma once

#include <map>

#include "api_proxy/api_path.h"
#include "api_proxy/discovery.h"
#include "api_proxy/owner.h"
#include "kube/watch.h"

namespace fairlead::api_proxy {

// Follows the owned objects of one resource. It keeps a digest of each and none of its content, so it works for
// Secrets, and without the cache.
class Tracker final : kube::Watch::Handler {
 public:
  struct Change {
    std::string_view type;  // ADDED, MODIFIED or DELETED
    bool status_only;
    Owner object;
    // One from annotations has no uid, and its `api_version` only a group. One from a reference has the object's
    // namespace, which is wrong for a cluster-scoped owner.
    std::vector<Owner> owners;
  };
  struct Listener {
    std::function<void(const Change&)> on_change;
    std::function<void()> on_settled;
  };

  // `place` has no name, and its namespace is the scope.
  Tracker(kube::ApiClient& api, Discovery& discovery, ApiPath place, const Listener& listener);

  // It has listed, or has failed to.
  bool settled() const { return settled_; }
  // The resource does not exist, or cannot be watched.
  bool void_now() const { return void_; }
  // Its version was there, and is no longer.
  bool not_served() const { return not_served_; }
  bool has_object_of(const std::function<bool(const Owner&)>& is_known) const;

 private:
  struct Record {
    Owner object;
    std::vector<Owner> owners{};
    std::string version{};
    size_t digest = 0;
    bool seen = true;  // in the present list
  };

  void discover();
  void on_listing() override;
  void on_listed() override;
  void on_json(std::string_view json, bool deleted) override;
  void on_watching() override { complained_ = not_served_ = false; }
  void on_failure(const kube::Response& response) override;
  void report(std::string_view type, const Record& record, bool status_only = false) const;
  void settle();

  kube::ApiClient& api_;
  Discovery& discovery_;
  ApiPath place_;
  const Listener& listener_;
  std::string kind_;
  std::map<std::string, Record> records_;  // by uid
  bool listed_ = false;
  bool settled_ = false;
  bool void_ = false;
  bool not_served_ = false;
  bool complained_ = false;
  kube::ApiClient::Ticket discovering_;
  std::unique_ptr<kube::Watch> watch_;
  kube::Backoff backoff_;
  net::Timer retry_{[this] { discover(); }};
};

}  // namespace fairlead::api_proxy
