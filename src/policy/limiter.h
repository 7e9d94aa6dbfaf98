#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "policy/policy.h"

namespace fairlead::policy {

// Nobody can choose a name that gives another's zone.
uint64_t zone_named(std::string_view name);

struct ClientInZone {
  bool operator==(const ClientInZone&) const = default;

  uint64_t zone;
  std::array<uint64_t, 2> ip;
};

// One of a client's concurrent requests or streams, for as long as it lives.
class Seat {
 public:
  explicit Seat(const ClientInZone& key) : key_(key) {}
  Seat(const Seat&) = delete;
  ~Seat();

 private:
  ClientInZone key_;
};

// Counts a request against the whole process's limits. False if it is over them. Takes a short lock, which only
// routes with limits pay for.
bool admit_within(const Limits& limits, const net::Address& client, std::unique_ptr<Seat>& seat);

}  // namespace fairlead::policy
