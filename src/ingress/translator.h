#pragma once

#include <map>
#include <set>
#include <vector>

#include "ingress/entry.h"
#include "kube/sources.h"

namespace fairlead::ingress {

kube::SourceOptions source_options(const Options& options);

// Keeps a route table equal to what the store's objects say. It does no I/O, and a change costs what it touches.
class Translator {
 public:
  struct News {
    struct AboutIngress {
      kube::Key key;
      bool is_ours;
      Findings problems;  // all that it has now
      Findings fresh;     // those that it did not have before
    };

    bool table_changed = false;
    std::vector<AboutIngress> ingresses;
    Findings fresh_global_problems;
  };

  // The store must outlive this.
  Translator(Options options, kube::Store& store, std::string cluster_ca);

  News update(const std::vector<kube::Change>& changes);

  // An Ingress whose next version needs a Secret that is still on its way goes on as it was, but not for ever.
  // Call tick() each second while waiting().
  bool waiting() const { return !waits_.empty(); }
  News tick();

  Resources& resources() { return resources_; }
  const proxy::RouteTable& table() const { return table_; }
  // Null unless it is ours.
  const Entry* find(const kube::Key& ingress) const;
  Findings global_findings() const;
  // Of each Ingress that has any.
  std::vector<std::pair<kube::Key, Findings>> problems() const;
  // Empty if it is ours.
  std::string why_not_ours(const kube::Ingress& ingress) const;

 private:
  struct ByKey {
    using is_transparent = void;
    static const kube::Key& of(const std::unique_ptr<Entry>& entry) { return entry->key; }
    static kube::Key of(const kube::Key& key) { return key; }
    bool operator()(const auto& a, const auto& b) const { return of(a) < of(b); }
  };
  // Flags that depend on objects as Ingresses do.
  struct Global {
    Entry user;
    Findings findings;
  };

  void read_globals(bool defaults_changed, bool others_changed, std::set<kube::Key>& stale);
  void read_common_default();
  void retranslate(const kube::Key& key, bool patient);
  bool holds_back(Entry& entry, const Entry& next, Lookup& lookup);
  void replace(Entry& entry, Entry next);
  void remove(const kube::Key& key);
  void set_dependencies(Entry& user, std::vector<kube::Change> dependencies);
  void remember_problems(const Entry& entry);
  Findings problems_of(const Entry& entry) const;
  void merge_stale_hosts();
  void add_hosts_kept_by(const kube::Text& wildcard, std::set<kube::Text>& kept) const;
  std::set<kube::Text> merge_with_aliases(const std::set<kube::Text>& hosts);
  void merge(const kube::Text& host);
  News finish();

  Resources resources_;
  Defaults defaults_;
  proxy::RouteTable table_;
  bool started_ = false;

  std::set<std::unique_ptr<Entry>, ByKey> entries_;
  std::map<kube::Text, std::vector<Entry*>> hosts_;  // in order of seniority
  std::set<std::pair<kube::Change, Entry*>> users_;
  std::set<kube::Text> passthrough_hosts_;
  std::set<kube::Text> wildcard_followers_;  // the few hosts that depend on the wildcard over them
  std::map<kube::Key, int> waits_;           // the ticks that are left
  Global config_map_;
  Global listeners_;  // the default certificate and the TCP services
  Global common_default_;
  Findings global_problems_;

  // Of the update in hand.
  std::set<kube::Text> stale_hosts_;
  std::map<kube::Key, Findings> problems_before_;
  bool table_changed_ = false;
};

}  // namespace fairlead::ingress
