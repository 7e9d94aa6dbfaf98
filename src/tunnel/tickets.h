#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "net/address.h"
#include "tunnel/petition.h"

namespace fairlead::tunnel {

// A ticket names a stream and the replica that owns it. It is good only with the token that opened the stream, or
// for the same user, and it does not show the replica's address.
class Tickets {
 public:
  struct Place {
    std::string id;
    net::Address owner;
  };

  // Replicas that share `secret` take each other's tickets. With none, only this process does.
  explicit Tickets(std::string_view secret);
  // For new tickets. Those under the last few secrets stay good, as their streams go on. For any thread.
  void rotate(const std::string& secret);

  static std::string new_id();
  std::string issue(const Place& place, const Identity& user, std::string_view token) const;
  std::optional<Place> open_with_token(std::string_view ticket, std::string_view token) const;
  std::optional<Place> open_as(std::string_view ticket, const Identity& user) const;
  bool is_under_unknown_secret(std::string_view ticket) const;

 private:
  std::optional<Place> open(std::string_view ticket, size_t seal, std::string_view holder) const;
  std::vector<std::string> keys() const;

  mutable std::mutex mutex_;
  std::vector<std::string> keys_;  // the newest first
};

}  // namespace fairlead::tunnel
