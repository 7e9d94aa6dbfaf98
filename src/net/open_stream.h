#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "net/address.h"
#include "net/loop.h"
#include "net/metrics.h"

namespace fairlead::net {

// What Resident::describe() tells the admin port. The texts are read before the loop goes on, and any may be empty.
struct OpenStream {
  std::string_view kind;  // a constant, since it becomes a label
  Time start;
  std::string_view user{};
  std::string_view route{};
  std::string_view host{};
  std::string_view path{};  // never with its query
  std::string_view request_id{};
  Address client{};
  Address backend{};                // port zero if there is none yet
  std::string_view backend_name{};  // shown in place of the address, such as namespace/pod:port
  uint64_t bytes_in = 0;            // from the client
  uint64_t bytes_out = 0;
};

// The latest of the failures that had one reason on one route.
struct Failure {
  std::string_view reason;  // a constant
  std::string route;
  uint64_t count = 0;
  Time time{};
  std::string_view kind{};
  std::string cause{};
  std::string user{};
  std::string host{};
  std::string path{};
  std::string request_id{};
  Address client{};
  Address backend{};
  std::string backend_name{};
};

// Counts it, and keeps it for the admin page among the current thread's last few.
void note_failure(const OpenStream& stream, std::string_view reason, std::string_view cause);
const std::vector<Failure>& recent_failures();
Counter& failure_counter();

}  // namespace fairlead::net
