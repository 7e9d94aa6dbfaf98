#pragma once

#include <memory>
#include <string>

#include "policy/policy.h"

namespace fairlead::policy {

// One of a client's concurrent requests or streams, for as long as it lives.
class Seat {
 public:
  explicit Seat(std::string key) : key_(std::move(key)) {}
  Seat(const Seat&) = delete;
  ~Seat();

 private:
  std::string key_;
};

// Counts a request against the whole process's limits. False if it is over them. Takes a short lock, which only
// routes with limits pay for.
bool admit_within(const Limits& limits, const net::Address& client, std::unique_ptr<Seat>& seat);

}  // namespace fairlead::policy
