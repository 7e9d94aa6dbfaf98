#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kube/store.h"

namespace fairlead::kube {

class ApiClient;

struct SourceOptions {
  std::vector<std::string> files;  // files and folders
  bool cluster = false;
  std::string kubeconfig;
  std::string context;
  std::vector<std::string> namespaces;  // empty for all
  std::vector<Key> extra_services;      // read, with their endpoints, even outside `namespaces`
  // For a report: nothing is followed or said, and a request that fails becomes a Problem and is not tried again.
  bool once = false;
  bool gateway_api = true;  // whether to ask a cluster for its kinds
};

// Fills a Store from files and from a cluster, on the calling thread's loop.
class Sources {
 public:
  // `on_change` is called from the loop: first when every source has been read (with all that they hold, even if
  // that is nothing), then in the turn after each change. Throws std::runtime_error for a path that does not exist
  // or a kubeconfig that cannot be used.
  Sources(const SourceOptions& options, std::function<void(const std::vector<Change>&)> on_change);
  ~Sources();

  Store& store() { return store_; }
  // What is wrong now: files, forbidden resources, and malformed objects other than the Ingresses in the store,
  // whose `problem` is for the caller to tell. Unless `once` is set, each has been said, once.
  std::vector<Problem> problems() const;
  // PEM. Empty if there is no cluster, or if its kubeconfig names no authority.
  std::string cluster_ca() const;
  // Null if there is no cluster.
  ApiClient* api() const;

 private:
  struct Parts;
  Store store_;
  std::unique_ptr<Parts> parts_;
};

}  // namespace fairlead::kube
