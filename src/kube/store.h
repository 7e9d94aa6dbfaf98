#pragma once

#include <array>
#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "kube/objects.h"

namespace fairlead::kube {

// An object that was added, changed or removed, or that is no longer pending. For an EndpointSlice the key is its
// Service's.
struct Change {
  auto operator<=>(const Change&) const = default;

  Kind kind;
  Key key;
};

// The objects of all sources. Of those with one kind and key, only the one from the first file by name is seen, and
// the cluster's only if no file has one.
// It needs no loop. Pointers into it last until control returns to the loop.
class Store {
 public:
  // Null if there is none. An IngressClass has an empty namespace.
  template <typename T>
  const T* find(std::string_view ns, std::string_view name) const {
    return first_in(table<T>(), ns, name);
  }
  const Packed* packed(Kind kind, const Key& key) const { return static_cast<const Packed*>(find(kind, key)); }
  // In one namespace or, if that is empty, in all.
  std::vector<const Packed*> all_packed(Kind kind, std::string_view ns = {}) const;

  // In order of namespace and name.
  template <typename T>
  std::vector<const T*> all() const {
    std::vector<const T*> visible;
    for (const T& object : table<T>()) {
      if (visible.empty() || visible.back()->key() != object.key()) visible.push_back(&object);
    }
    return visible;
  }

  // In order of name.
  std::vector<const EndpointSlice*> slices_of(std::string_view ns, std::string_view service) const;

  // The cluster's Secrets and ConfigMaps are fetched, and kept up to date, only while they are wanted. Calls are
  // counted, and a release takes effect from the loop, so releasing and wanting again costs nothing.
  void want(Kind kind, const Key& key);
  void release(Kind kind, const Key& key);
  // It is wanted, and the cluster has not yet said whether it exists. A Change follows in either case.
  bool pending(Kind kind, const Key& key) const { return awaited(kind, key) && !find(kind, key); }
  bool any_pending() const { return pending_count_ > 0; }

  // Each once, since the last call.
  std::vector<Change> take_changes();
  // Grows with every change.
  uint64_t version() const { return version_; }

  // The rest is for sources, and for tests.

  void put(Object object);
  // `file` is empty for the cluster.
  void erase(Kind kind, const Key& key, const Text& file = {});
  // The one from that file, seen or hidden.
  const Meta* find_in(Kind kind, const Key& key, const Text& file) const;
  const Meta* find(Kind kind, const Key& key) const;
  // Of what the cluster gave, in one namespace or, if that is empty, in all.
  std::vector<Key> cluster_keys(Kind kind, std::string_view ns) const;
  // The cluster has answered for a wanted object.
  void settle(Kind kind, const Key& key);
  bool awaited(Kind kind, const Key& key) const;
  bool wanted(Kind kind, const Key& key) const;
  std::vector<Key> wanted_keys(Kind kind) const;
  // Drops the object unless it has been wanted again.
  void forget_if_released(Kind kind, const Key& key);

  std::function<void()> on_change;                   // take_changes() now has something
  std::function<void(Kind, const Key&)> on_demand;   // newly wanted, or released; unset if there is no cluster
  std::function<void(const Ingress&)> on_published;  // its status has changed
  std::function<void(const Packed&)> on_version;     // it has a new one, perhaps for its status alone

 private:
  using Position = std::tuple<std::string_view, std::string_view, bool, std::string_view>;
  struct ByPosition {
    using is_transparent = void;
    static Position of(const Meta& object) {
      return {object.ns, object.name, object.origin.from_cluster(), object.origin.file};
    }
    static Position of(const Position& position) { return position; }
    bool operator()(const auto& a, const auto& b) const { return of(a) < of(b); }
  };
  struct ByService {
    using is_transparent = void;
    using Place = std::tuple<std::string_view, std::string_view, std::string_view, std::string_view>;
    static Place of(const EndpointSlice* s) { return {s->ns, s->service, s->name, s->origin.file}; }
    static Place of(const Place& place) { return place; }
    bool operator()(const auto& a, const auto& b) const { return of(a) < of(b); }
  };
  struct Demand {
    uint32_t count = 0;
    bool pending = false;
  };
  template <typename T>
  using Table = std::set<T, ByPosition>;

  using PackedTables = std::array<Table<Packed>, kKinds - static_cast<size_t>(Kind::name_space)>;

  template <typename T>
  const Table<T>& table() const {
    return std::get<Table<T>>(tables_);
  }
  template <typename T>
  static const T* first_in(const Table<T>& objects, std::string_view ns, std::string_view name) {
    const auto found = objects.lower_bound(Position{ns, name, false, {}});
    return found != objects.end() && found->ns == ns && found->name == name ? &*found : nullptr;
  }
  template <typename Tables, typename Action>
  static auto with_table(Tables& tables, Kind kind, Action action);
  template <typename T>
  void remove(Table<T>& objects, typename Table<T>::iterator object);
  template <typename T>
  void put_typed(Table<T>& objects, T object);
  template <typename T>
  void note_change(const Table<T>& objects, const T& object);
  void note_change(Kind kind, const Key& key);

  std::tuple<Table<Ingress>, Table<IngressClass>, Table<Service>, Table<EndpointSlice>, Table<Secret>, Table<ConfigMap>,
             PackedTables>
      tables_;
  std::set<const EndpointSlice*, ByService> slices_;
  std::map<Change, Demand> demands_;
  size_t pending_count_ = 0;
  std::vector<Change> changes_;
  uint64_t version_ = 0;
};

}  // namespace fairlead::kube
