#pragma once

#include <atomic>
#include <cstddef>
#include <functional>

#include "net/address.h"

// Keeps the bytes that wait for slow readers within one budget for the process. Past half of it, reads shrink and
// windows stop growing. Past all of it, the peer for whom most is waiting loses its fullest streams.
namespace fairlead::net {

struct Backlog {
  static constexpr const char* kDropped = "cut to free memory: its reader had more waiting than any other";

  size_t bytes;
  Address reader;
  std::function<void()> drop;
};

// Until this is called, there is no budget.
void limit_backlogs(size_t budget, size_t workers);

// Buffer reports each block that it takes or gives back.
void count_buffered(ptrdiff_t bytes);

inline constinit std::atomic<bool> memory_tight = false;
inline bool memory_is_tight() { return memory_tight.load(std::memory_order_relaxed); }

}  // namespace fairlead::net
