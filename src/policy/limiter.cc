#include "policy/limiter.h"

#include <algorithm>
#include <bit>
#include <boost/container_hash/hash.hpp>
#include <cstring>
#include <mutex>
#include <queue>
#include <unordered_map>

#include "net/digest.h"
#include "net/random.h"

namespace fairlead::policy {
namespace {

constexpr size_t kShards = 16;
constexpr size_t kMostPerShard = 16 * 1024;
constexpr size_t kMostAfterSweep = kMostPerShard / 4 * 3;

struct Account {
  net::Time clear() const { return std::max(second_clear, minute_clear); }

  // When each rate's bucket will have emptied.
  net::Time second_clear;
  net::Time minute_clear;
  uint32_t seats = 0;
};

// The seed keeps a client with many addresses from choosing its shard and its bucket.
struct SeededHash {
  size_t operator()(const ClientInZone& key) const noexcept {
    static const size_t seed = net::random_bits();
    size_t hash = seed;
    for (const uint64_t word : {key.zone, key.ip[0], key.ip[1]}) boost::hash_combine(hash, word);
    return hash;
  }
};

struct Shard {
  // Sweeps when it has doubled or is full, and leaves room for a quarter, which is little work for each account.
  void make_room(net::Time now) {
    if (accounts.size() < sweep_at) return;
    std::erase_if(accounts,
                  [now](const auto& entry) { return entry.second.seats == 0 && entry.second.clear() <= now; });
    if (accounts.size() > kMostAfterSweep) forgive(accounts.size() - kMostAfterSweep);
    const size_t size = accounts.size();
    sweep_at = size + std::clamp<size_t>(size, 64, kMostPerShard - std::min(size, kMostAfterSweep));
  }

  // Refusing every new client would be the greater harm. The zones with the most accounts give them up, so that a flood
  // costs only its own, and there those go first who owe least. Debts alone would not do: one request against a slow
  // rate is owed for longer than a whole burst against a fast one.
  void forgive(size_t count) {
    using Debtor = std::pair<net::Time, decltype(accounts)::iterator>;
    std::unordered_map<uint64_t, std::vector<Debtor>> zones;
    for (auto at = accounts.begin(); at != accounts.end(); ++at) {
      if (at->second.seats == 0) zones[at->first.zone].emplace_back(at->second.clear(), at);
    }
    std::priority_queue<std::pair<size_t, uint64_t>> by_size;
    for (const auto& [zone, debtors] : zones) by_size.emplace(debtors.size(), zone);
    while (count > 0 && !by_size.empty()) {
      const auto [size, zone] = by_size.top();
      by_size.pop();
      const size_t kept = size - std::min(count, (size + 1) / 2);
      std::vector<Debtor>& debtors = zones[zone];
      std::ranges::nth_element(debtors, debtors.begin() + static_cast<ptrdiff_t>(kept), std::greater(), &Debtor::first);
      for (; debtors.size() > kept; debtors.pop_back(), --count) accounts.erase(debtors.back().second);
      if (kept > 0) by_size.emplace(kept, zone);
    }
  }

  std::mutex mutex;
  std::unordered_map<ClientInZone, Account, SeededHash> accounts;
  size_t sweep_at = 0;
};

Shard& shard_of(const ClientInZone& key) {
  static std::array<Shard, kShards> shards;
  return shards[SeededHash()(key) % kShards];
}

// A leaky bucket, which takes one request and a burst beyond it. Null if it would overflow.
std::optional<net::Time> add_request(net::Time clear, net::Time now, net::Duration period, uint32_t rate,
                                     uint32_t burst_multiplier) {
  if (rate == 0) return clear;
  clear = std::max(clear, now);
  if ((clear - now) / std::max(burst_multiplier, 1U) > (burst_multiplier == 0 ? net::Duration() : period)) return {};
  return clear + period / rate;
}

}  // namespace

uint64_t zone_named(std::string_view name) {
  uint64_t zone = 0;
  std::memcpy(&zone, net::digest("SHA256", name).data(), sizeof zone);
  return zone;
}

Seat::~Seat() {
  Shard& shard = shard_of(key_);
  const std::lock_guard lock(shard.mutex);
  --shard.accounts[key_].seats;
}

bool admit_within(const Limits& limits, const net::Address& client, std::unique_ptr<Seat>& seat) {
  if (net::any_contains(limits.exempt, client)) return true;
  const ClientInZone key{limits.zone, std::bit_cast<std::array<uint64_t, 2>>(client.ip)};
  const net::Time now = net::Loop::current().now();
  Shard& shard = shard_of(key);
  const std::lock_guard lock(shard.mutex);
  shard.make_room(now);
  Account& account = shard.accounts[key];
  const auto second =
      add_request(account.second_clear, now, std::chrono::seconds(1), limits.per_second, limits.burst_multiplier);
  const auto minute =
      add_request(account.minute_clear, now, std::chrono::minutes(1), limits.per_minute, limits.burst_multiplier);
  if (!second || !minute || (limits.concurrent != 0 && account.seats >= limits.concurrent)) return false;
  account.second_clear = *second;
  account.minute_clear = *minute;
  if (limits.concurrent == 0) return true;
  ++account.seats;
  seat = std::make_unique<Seat>(key);
  return true;
}

}  // namespace fairlead::policy
