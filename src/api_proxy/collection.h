#pragma once

#include <set>

#include "api_proxy/answer.h"
#include "api_proxy/discovery.h"
#include "api_proxy/ledger.h"
#include "api_proxy/read.h"
#include "kube/watch.h"

namespace fairlead::api_proxy {

struct CacheGauges {
  net::Gauge bytes{"api_proxy_cache_bytes", "The size of the cache, as --cache-size counts it."};
  net::Gauge objects{"api_proxy_cache_objects", "Objects in the cache."};
};

// The cached objects of one resource, in one namespace or in all.
class Collection final : kube::Watch::Handler {
 public:
  // `place` has no name, and its namespace is the scope. `on_growth` may call rest() on any collection.
  Collection(kube::ApiClient& api, Discovery& discovery, ApiPath place, std::function<void()> on_growth);

  // Unset if only the API server can answer. The first read starts the watch.
  std::optional<Answer> answer(const ApiPath& path, const Read& read);
  // Drops the objects and the watch. A read after `pause` starts again.
  void rest(net::Duration pause, std::string_view why);

  void enter(Ledger::Id id, const ApiPath& written);
  void explain(Ledger::Id id, const Evidence& evidence) { ledger_.explain(id, evidence); }
  bool holds(const ApiPath& path) const { return objects_.contains(StoredObject::key_of(path.ns, path.name)); }

  size_t bytes() const { return bytes_; }
  net::Time last_read() const { return last_read_; }

 private:
  enum class State { resting, discovering, watching };
  struct ByKey {
    using is_transparent = void;
    static std::string_view key(std::string_view text) { return text; }
    static std::string_view key(const StoredObject::Ref& object) { return object->key(); }
    bool operator()(const auto& a, const auto& b) const { return key(a) < key(b); }
  };

  void discover();
  void watch();
  std::optional<Answer> get(const ApiPath& path, const Read& read) const;
  Answer list(const ApiPath& path, const Read& read) const;

  void on_listing() override;
  void on_listed() override;
  void on_json(std::string_view json, bool deleted) override;
  void on_bookmark() override { note_progress(); }
  void on_watching() override;
  void on_failure(const kube::Response& response) override;
  void note_size();
  void note_progress();
  void complain(std::string_view why);

  kube::ApiClient& api_;
  Discovery& discovery_;
  ApiPath place_;
  std::function<void()> on_growth_;
  State state_ = State::resting;
  net::Time rests_until_;
  net::Time last_read_;
  bool complained_ = false;

  bool namespaced_ = false;
  // Built-in kinds begin with this when they come alone, and leave it out in a list. They are stored without.
  std::string type_members_;
  std::string envelope_;
  std::string version_;
  std::vector<std::string> warnings_;
  std::set<StoredObject::Ref, ByKey> objects_;
  size_t bytes_ = 0;
  CacheGauges gauges_;

  Ledger ledger_;
  kube::ApiClient::Ticket discovering_;
  std::unique_ptr<kube::Watch> watch_;
  // A watch cannot be destroyed inside its own callbacks.
  net::Timer drop_watch_{[this] {
    if (state_ != State::watching) watch_.reset();
  }};
};

}  // namespace fairlead::api_proxy
