#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "net/ascii.h"

namespace fairlead::net {

// Values by host name. `*.example.com` stands for exactly one more label, and the empty name for any host.
// Copies share their shards until one is written, so a copy with one change costs little however many hosts there are.
template <typename T>
class HostMap {
 public:
  // `pattern` is lower case. The reference is not to be kept past a copy of the map.
  T& operator[](const std::string& pattern) {
    const auto [entry, is_new] = own_shard(pattern).try_emplace(pattern);
    if (is_new && !pattern.empty()) ++named_;
    return entry->second;
  }

  void erase(const std::string& pattern) {
    if (!find_pattern(pattern)) return;
    own_shard(pattern).erase(pattern);
    if (!pattern.empty()) --named_;
  }

  bool empty() const { return named_ == 0 && !find_pattern({}); }

  // Calls `visit(pattern, value)` for each entry, in no order.
  void for_each(const auto& visit) const {
    for (const auto& shard : shards_) {
      if (!shard) continue;
      for (const auto& [pattern, value] : *shard) visit(pattern, value);
    }
  }

  const T* find_pattern(const std::string& pattern) const {
    const Shard* shard = shards_.empty() ? nullptr : shards_[index_of(pattern)].get();
    if (!shard) return nullptr;
    const auto entry = shard->find(pattern);
    return entry == shard->end() ? nullptr : &entry->second;
  }

  // The most specific entry. Letter case and a final dot make no difference.
  const T* find(std::string_view host) const {
    if (named_ == 0) return find_pattern({});
    if (host.ends_with('.')) host.remove_suffix(1);
    std::string name = to_lower(host);
    const T* found = find_pattern(name);
    if (const size_t dot = name.find('.'); !found && dot != std::string::npos && dot > 0) {
      found = find_pattern(name.replace(0, dot, "*"));
    }
    return found ? found : find_pattern({});
  }

 private:
  using Shard = std::unordered_map<std::string, T>;
  static constexpr size_t kShards = 128;

  static size_t index_of(const std::string& pattern) {
    return pattern.empty() ? 0 : std::hash<std::string>()(pattern) % kShards;
  }

  Shard& own_shard(const std::string& pattern) {
    shards_.resize(kShards);
    std::shared_ptr<Shard>& shard = shards_[index_of(pattern)];
    if (shard.use_count() != 1) shard = shard ? std::make_shared<Shard>(*shard) : std::make_shared<Shard>();
    // The last other owner may have been another thread, and use_count() does not wait for its reads. Letting go of a
    // copy does, as a fence would, and ThreadSanitizer can follow it.
    std::shared_ptr<Shard>(shard).reset();
    return *shard;
  }

  std::vector<std::shared_ptr<Shard>> shards_;
  size_t named_ = 0;
};

}  // namespace fairlead::net
