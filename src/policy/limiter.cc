#include "policy/limiter.h"

#include <array>
#include <mutex>
#include <unordered_map>

namespace fairlead::policy {
namespace {

constexpr size_t kShards = 16;
constexpr size_t kMostPerShard = 16 * 1024;

struct Account {
  // When each rate's bucket will have emptied.
  net::Time second_clear;
  net::Time minute_clear;
  uint32_t seats = 0;
};

struct Shard {
  // Sweeps when it has doubled, which is constant work for each account. When it is full of live accounts, the rates
  // start afresh: refusing every new client would be the greater harm.
  void make_room(net::Time now) {
    if (accounts.size() < sweep_at) return;
    const bool full = sweep_at >= kMostPerShard;
    std::erase_if(accounts, [&](const auto& entry) {
      const Account& account = entry.second;
      return account.seats == 0 && (full || std::max(account.second_clear, account.minute_clear) <= now);
    });
    sweep_at = std::max<size_t>(64, 2 * accounts.size());
  }

  std::mutex mutex;
  std::unordered_map<std::string, Account> accounts;
  size_t sweep_at = 0;
};

Shard& shard_of(const std::string& key) {
  static std::array<Shard, kShards> shards;
  return shards[std::hash<std::string>()(key) % kShards];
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

Seat::~Seat() {
  Shard& shard = shard_of(key_);
  const std::lock_guard lock(shard.mutex);
  --shard.accounts[key_].seats;
}

bool admit_within(const Limits& limits, const net::Address& client, std::unique_ptr<Seat>& seat) {
  if (net::any_contains(limits.exempt, client)) return true;
  std::string key = limits.zone;
  key.append(client.ip.begin(), client.ip.end());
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
  seat = std::make_unique<Seat>(std::move(key));
  return true;
}

}  // namespace fairlead::policy
