#pragma once

#include <array>
#include <atomic>
#include <boost/container_hash/hash.hpp>
#include <cstdint>

#include "net/address.h"
#include "net/random.h"

// Open connections by client, for all threads and with no lock. Clients share a fixed number of tallies, so a count
// may be too high, and is never too low.
namespace fairlead::net {

inline constexpr size_t kClientTallies = 4096;

// Never zero. The seed keeps a client from choosing whose tally it shares.
inline uint16_t tally_of(const Address& client) {
  static const size_t seed = random_bits();
  const Address holder = client.holder();
  size_t hash = seed;
  boost::hash_range(hash, holder.ip.begin(), holder.ip.end());
  return static_cast<uint16_t>(1 + hash % (kClientTallies - 1));
}

inline std::atomic<unsigned>& client_tally(uint16_t tally) {
  static constinit std::array<std::atomic<unsigned>, kClientTallies> tallies{};
  return tallies[tally];
}

}  // namespace fairlead::net
