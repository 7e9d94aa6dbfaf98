#include "tunnel/registry.h"

namespace fairlead::tunnel {

bool Registry::has_room_for(const std::string& user) const {
  const std::lock_guard lock(mutex_);
  return ledger_.has_room_for(user);
}

void Registry::add(const std::string& id, const std::string& user, Held& stream) {
  const std::lock_guard lock(mutex_);
  entries_.emplace(id, Entry{user, &net::Loop::current(), &stream});
  ledger_.open(user);
}

void Registry::remove(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.extract(id);
  if (!entry) return;
  ledger_.narrow(entry.mapped().user, entry.mapped().wide);
  ledger_.close(entry.mapped().user, id);
}

bool Registry::widen(const std::string& id, bool for_arrived_bytes) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(id);
  if (entry == entries_.end() || !ledger_.widen(entry->second.user, for_arrived_bytes)) return false;
  ++entry->second.wide;
  return true;
}

void Registry::narrow(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(id);
  if (entry == entries_.end()) return;
  --entry->second.wide;
  ledger_.narrow(entry->second.user, 1);
}

void Registry::set_detached(const std::string& id, size_t bytes_held) {
  std::unique_lock lock(mutex_);
  const std::vector<std::string> evicted = ledger_.detach(entries_.at(id).user, id, bytes_held);
  lock.unlock();
  for (const std::string& victim : evicted) {
    post(victim, [](Held& stream) { stream.end("too many streams were waiting to be resumed"); });
  }
}

void Registry::set_attached(const std::string& id) {
  const std::lock_guard lock(mutex_);
  ledger_.attach(entries_.at(id).user, id);
}

bool Registry::contains(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  return entries_.contains(id);
}

Held* Registry::find_here(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(id);
  return entry != entries_.end() && entry->second.loop == &net::Loop::current() ? entry->second.stream : nullptr;
}

// Under the lock, since a loop outlives its streams' entries and no longer.
void Registry::post(const std::string& id, const std::function<void(Held&)>& task) const {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(id);
  if (entry == entries_.end()) return;
  entry->second.loop->post([this, id, task] {
    if (Held* stream = find_here(id)) task(*stream);
  });
}

}  // namespace fairlead::tunnel
