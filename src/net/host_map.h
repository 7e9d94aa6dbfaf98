#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "net/ascii.h"

namespace fairlead::net {

// Values by host name. `*.example.com` stands for exactly one more label, and the empty name for any host.
template <typename T>
class HostMap {
 public:
  // `pattern` is lower case.
  T& operator[](const std::string& pattern) { return entries_[pattern]; }

  void erase(const std::string& pattern) { entries_.erase(pattern); }
  bool empty() const { return entries_.empty(); }

  // The most specific entry. Letter case and a final dot make no difference.
  const T* find(std::string_view host) const {
    if (entries_.empty()) return nullptr;
    if (entries_.size() == 1 && entries_.begin()->first.empty()) return &entries_.begin()->second;
    if (host.ends_with('.')) host.remove_suffix(1);
    std::string name = to_lower(host);
    auto entry = entries_.find(name);
    if (const size_t dot = name.find('.'); entry == entries_.end() && dot != std::string::npos && dot > 0) {
      entry = entries_.find(name.replace(0, dot, "*"));
    }
    if (entry == entries_.end()) entry = entries_.find({});
    return entry == entries_.end() ? nullptr : &entry->second;
  }

 private:
  std::unordered_map<std::string, T> entries_;
};

}  // namespace fairlead::net
