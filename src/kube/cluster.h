#pragma once

#include "kube/api_client.h"
#include "kube/problem_log.h"
#include "kube/store.h"

namespace fairlead::kube {

// What the readers of one cluster share. It also words their troubles, so that one cause makes one line.
struct Cluster {
  // Whether the trouble is with that resource alone, and will last until somebody mends it.
  static bool is_refusal(const Response& response) { return response.status == 403 || response.status == 404; }

  // `verbs` are those that the reader needs. `ns` is empty for all.
  void report(std::string_view verbs, Kind kind, std::string_view ns, const Response& response) const;
  void report_success(std::string_view verbs, Kind kind, std::string_view ns) const;
  void put(Object object) const;
  void erase(Kind kind, const Key& key) const;

  ApiClient& api;
  Store& store;
  ProblemLog& log;
  bool once;
};

}  // namespace fairlead::kube
