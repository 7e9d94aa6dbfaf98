#pragma once

#include "kube/cluster.h"
#include "kube/request_queue.h"

namespace fairlead::kube {

// Keeps the wanted Secrets, or ConfigMaps, in the store. It watches only the names of all, and fetches each wanted
// one by itself, so the content of the others never reaches this process.
class Fetcher {
 public:
  // With no `namespaces`, there is one watch for all. Otherwise each of them in which something is wanted has its own,
  // and so has each object outside them, which a role can then grant by name.
  Fetcher(const Cluster& cluster, Kind kind, std::vector<std::string> namespaces);
  ~Fetcher();

  // It has become wanted, or has been released.
  void on_demand(const Key& key);

 private:
  class Scope;

  void review_demands();
  std::optional<RequestQueue::Job> prepare(const Key& key);
  bool on_fetched(const Key& key, const Response& response);

  const Cluster& cluster_;
  Kind kind_;
  std::vector<std::string> namespaces_;
  std::vector<Key> demands_;
  std::set<Key> forbidden_;
  std::map<Key, std::unique_ptr<Scope>> scopes_;
  RequestQueue queue_;
  net::Timer review_{[this] { review_demands(); }};
  net::Timer retry_forbidden_{[this] {
    for (const Key& key : forbidden_) queue_.add(key);
  }};
};

}  // namespace fairlead::kube
