#include "kube/store.h"

#include <algorithm>

namespace fairlead::kube {
namespace {
size_t packed_index(Kind kind) { return static_cast<size_t>(kind) - static_cast<size_t>(Kind::name_space); }
}  // namespace

template <typename Tables, typename Action>
auto Store::with_table(Tables& tables, Kind kind, Action action) {
  switch (kind) {
    case Kind::ingress:
      return action(std::get<Table<Ingress>>(tables));
    case Kind::ingress_class:
      return action(std::get<Table<IngressClass>>(tables));
    case Kind::service:
      return action(std::get<Table<Service>>(tables));
    case Kind::endpoint_slice:
      return action(std::get<Table<EndpointSlice>>(tables));
    case Kind::secret:
      return action(std::get<Table<Secret>>(tables));
    case Kind::config_map:
      return action(std::get<Table<ConfigMap>>(tables));
    default:
      return action(std::get<PackedTables>(tables).at(packed_index(kind)));
  }
}

std::vector<const Packed*> Store::all_packed(Kind kind, std::string_view ns) const {
  const Table<Packed>& objects = std::get<PackedTables>(tables_).at(packed_index(kind));
  std::vector<const Packed*> visible;
  for (auto at = objects.lower_bound(Position{ns, {}, false, {}}); at != objects.end() && (ns.empty() || at->ns == ns);
       ++at) {
    if (visible.empty() || visible.back()->key() != at->key()) visible.push_back(&*at);
  }
  return visible;
}

std::vector<const EndpointSlice*> Store::slices_of(std::string_view ns, std::string_view service) const {
  std::vector<const EndpointSlice*> visible;
  for (auto at = slices_.lower_bound(ByService::Place{ns, service, {}, {}});
       at != slices_.end() && (*at)->ns == ns && (*at)->service == service; ++at) {
    if (find<EndpointSlice>(ns, (*at)->name) == *at) visible.push_back(*at);
  }
  return visible;
}

const Meta* Store::find(Kind kind, const Key& key) const {
  return with_table(tables_, kind,
                    [&](const auto& objects) -> const Meta* { return first_in(objects, key.ns, key.name); });
}

const Meta* Store::find_in(Kind kind, const Key& key, const Text& file) const {
  return with_table(tables_, kind, [&](const auto& objects) -> const Meta* {
    const auto found = objects.find(Position{key.ns, key.name, file.empty(), file});
    return found == objects.end() ? nullptr : &*found;
  });
}

std::vector<Key> Store::cluster_keys(Kind kind, std::string_view ns) const {
  return with_table(tables_, kind, [&](const auto& objects) {
    std::vector<Key> keys;
    for (auto at = objects.lower_bound(Position{ns, {}, false, {}});
         at != objects.end() && (ns.empty() || at->ns == ns); ++at) {
      if (at->origin.from_cluster()) keys.push_back(at->key());
    }
    return keys;
  });
}

void Store::put(Object object) {
  with_table(tables_, kind_of(object),
             [&]<typename T>(Table<T>& objects) { put_typed(objects, std::get<T>(std::move(object))); });
}

template <typename T>
void Store::put_typed(Table<T>& objects, T object) {
  if (const auto found = objects.find(object); found != objects.end()) {
    T& kept = const_cast<T&>(*found);  // only for fields that do not decide its position
    kept.origin.line = object.origin.line;
    if constexpr (std::is_same_v<T, Ingress>) {
      kept.version = object.version;
      if (std::exchange(kept.published, object.published) != object.published && on_published) on_published(kept);
    } else if constexpr (std::is_same_v<T, Packed>) {
      kept.status = object.status;
      if (std::exchange(kept.version, object.version) != object.version && on_version) on_version(kept);
    }
    if (kept == object) return;
    remove(objects, found);
  }
  note_change(objects, object);
  const T& kept = *objects.insert(std::move(object)).first;
  if constexpr (std::is_same_v<T, EndpointSlice>) slices_.insert(&kept);
}

void Store::erase(Kind kind, const Key& key, const Text& file) {
  with_table(tables_, kind, [&](auto& objects) {
    const auto found = objects.find(Position{key.ns, key.name, file.empty(), file});
    if (found != objects.end()) remove(objects, found);
  });
}

template <typename T>
void Store::remove(Table<T>& objects, typename Table<T>::iterator object) {
  if constexpr (std::is_same_v<T, EndpointSlice>) slices_.erase(&*object);
  note_change(objects, objects.extract(object).value());
}

// `object` is out of the table, on its way in or out.
template <typename T>
void Store::note_change(const Table<T>& objects, const T& object) {
  const T* other = first_in(objects, object.ns, object.name);
  if (other && ByPosition()(*other, object)) return;  // it is hidden
  if constexpr (std::is_same_v<T, EndpointSlice>) {
    note_change(T::kKind, {object.ns, object.service});
    if (other) note_change(T::kKind, {other->ns, other->service});
  } else if constexpr (std::is_same_v<T, Packed>) {
    note_change(object.kind, object.key());
  } else {
    note_change(T::kKind, object.key());
  }
}

void Store::note_change(Kind kind, const Key& key) {
  ++version_;
  changes_.push_back({kind, key});
  if (changes_.size() == 1 && on_change) on_change();
}

std::vector<Change> Store::take_changes() {
  std::sort(changes_.begin(), changes_.end());
  changes_.erase(std::unique(changes_.begin(), changes_.end()), changes_.end());
  return std::exchange(changes_, {});
}

void Store::want(Kind kind, const Key& key) {
  if (!on_demand) return;
  const auto [demand, added] = demands_.try_emplace({kind, key}, Demand{.pending = true});
  ++demand->second.count;
  if (!added) return;
  ++pending_count_;
  on_demand(kind, key);
}

void Store::release(Kind kind, const Key& key) {
  const auto demand = demands_.find({kind, key});
  if (demand == demands_.end() || demand->second.count == 0) return;
  if (--demand->second.count == 0) on_demand(kind, key);
}

bool Store::awaited(Kind kind, const Key& key) const {
  const auto demand = demands_.find({kind, key});
  return demand != demands_.end() && demand->second.pending;
}

bool Store::wanted(Kind kind, const Key& key) const { return demands_.contains({kind, key}); }

std::vector<Key> Store::wanted_keys(Kind kind) const {
  std::vector<Key> keys;
  for (const auto& [wanted, demand] : demands_) {
    if (wanted.kind == kind) keys.push_back(wanted.key);
  }
  return keys;
}

void Store::settle(Kind kind, const Key& key) {
  const auto demand = demands_.find({kind, key});
  if (demand == demands_.end() || !std::exchange(demand->second.pending, false)) return;
  --pending_count_;
  note_change(kind, key);
}

void Store::forget_if_released(Kind kind, const Key& key) {
  const auto demand = demands_.find({kind, key});
  if (demand == demands_.end() || demand->second.count > 0) return;
  settle(kind, key);
  demands_.erase(demand);
  erase(kind, key);
}

}  // namespace fairlead::kube
