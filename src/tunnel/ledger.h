#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace fairlead::tunnel {

// Keeps each user's streams, their windows, and what detached ones hold, within limits. It takes no lock.
class Ledger {
 public:
  static constexpr size_t kMostStreamsForUser = 1024;
  static constexpr size_t kMostDetachedForUser = 64 * 1024 * 1024;
  // One break detaches all of a user's streams. As many as are allowed must fit, with half left for their bytes.
  static constexpr size_t kLeastCharge = kMostDetachedForUser / kMostStreamsForUser / 2;
  static constexpr size_t kMostDetached = 1024 * 1024 * 1024;
  static constexpr size_t kMostWideForUser = 32;
  static constexpr size_t kMostWide = 512;

  bool has_room_for(const std::string& user) const;
  void open(const std::string& user) { ++accounts_[user].streams; }
  void close(const std::string& user, const std::string& id);
  // Returns the streams that must end to make room: the largest of whoever holds too much, and of equals the oldest.
  std::vector<std::string> detach(const std::string& user, const std::string& id, size_t bytes_held);
  void attach(const std::string& user, const std::string& id);
  // Lends one direction of a stream the whole window. As many again are kept for bytes that have arrived already.
  bool widen(const std::string& user, bool for_arrived_bytes);
  void narrow(const std::string& user, size_t count);

 private:
  struct Account {
    size_t streams = 0;
    size_t charged = 0;
    size_t wide = 0;
    std::vector<std::pair<std::string, size_t>> detached;  // oldest first
  };

  std::string release(Account& account, size_t position);
  std::string release_largest(Account& account);

  std::map<std::string, Account> accounts_;
  size_t charged_ = 0;
  size_t wide_ = 0;
};

}  // namespace fairlead::tunnel
