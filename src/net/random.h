#pragma once

#include <cstdint>
#include <random>
#include <string>

namespace fairlead::net {

// Fit for secrets. Throws std::runtime_error if there are none.
std::string random_bytes(size_t count);

// Fast, and not for secrets.
inline uint64_t random_bits() {
  thread_local std::mt19937_64 generator = [] {
    std::random_device device;
    std::seed_seq seed{device(), device(), device(), device()};
    return std::mt19937_64(seed);
  }();
  return generator();
}

}  // namespace fairlead::net
