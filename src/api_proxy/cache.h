#pragma once

#include <map>

#include "api_proxy/collection.h"
#include "api_proxy/options.h"

namespace fairlead::api_proxy {

// All collections, within one budget.
class Cache {
 public:
  // A write whose answer has begun.
  struct Write {
    Ledger::Id id;
    ApiPath path;
    std::string method;
    int status;  // zero if there will be no answer
  };

  Cache(kube::ApiClient& api, Discovery& discovery, const Options& options)
      : api_(api), discovery_(discovery), options_(options) {}

  bool covers(const ApiPath& path) const;
  // Only for a path that it covers.
  std::optional<Answer> answer(const ApiPath& path, const Read& read);

  // To be called before the writer hears anything. If it returns a write, call explain() with what came of its body.
  std::optional<Write> enter(const ApiPath& path, std::string_view method, int status);
  void explain(const Write& write, std::string_view content_type, std::string_view body);

  void stop();

 private:
  // By family, version and scope.
  using Collections = std::map<std::tuple<std::string, std::string, std::string>, Collection>;

  bool for_family(const std::string& family, const std::function<void(Collection&)>& visit);
  void enter_side_effects(const ApiPath& path, std::string_view method);
  void keep_within_budget();
  void drop_idle();

  kube::ApiClient& api_;
  Discovery& discovery_;
  const Options& options_;
  CacheGauges gauges_;  // so that they show while there is no collection
  Collections collections_;
  Ledger::Id next_id_ = 0;
  bool stopped_ = false;
  net::Timer sweep_{[this] { drop_idle(); }};
};

}  // namespace fairlead::api_proxy
