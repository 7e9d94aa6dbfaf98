#include "tunnel/ledger.h"

#include <algorithm>

namespace fairlead::tunnel {

bool Ledger::has_room_for(const std::string& user) const {
  const auto account = accounts_.find(user);
  return account == accounts_.end() || account->second.streams < kMostStreamsForUser;
}

void Ledger::close(const std::string& user, const std::string& id) {
  attach(user, id);
  if (--accounts_[user].streams == 0) accounts_.erase(user);
}

void Ledger::attach(const std::string& user, const std::string& id) {
  Account& account = accounts_[user];
  for (size_t i = 0; i < account.detached.size(); ++i) {
    if (account.detached[i].first == id) release(account, i);
  }
}

std::vector<std::string> Ledger::detach(const std::string& user, const std::string& id, size_t bytes_held) {
  Account& account = accounts_[user];
  const size_t charge = std::max(bytes_held, kLeastCharge);
  account.detached.emplace_back(id, charge);
  account.charged += charge;
  charged_ += charge;
  std::vector<std::string> evicted;
  while (account.charged > kMostDetachedForUser) evicted.push_back(release_largest(account));
  while (charged_ > kMostDetached) {
    const auto heaviest = std::ranges::max_element(accounts_, {}, [](const auto& each) { return each.second.charged; });
    evicted.push_back(release_largest(heaviest->second));
  }
  return evicted;
}

std::string Ledger::release_largest(Account& account) {
  const auto largest = std::ranges::max_element(account.detached, {}, [](const auto& each) { return each.second; });
  return release(account, static_cast<size_t>(largest - account.detached.begin()));
}

bool Ledger::widen(const std::string& user, bool for_arrived_bytes) {
  const size_t times = for_arrived_bytes ? 2 : 1;
  size_t& wide = accounts_[user].wide;
  if (wide >= times * kMostWideForUser || wide_ >= times * kMostWide) return false;
  ++wide;
  ++wide_;
  return true;
}

void Ledger::narrow(const std::string& user, size_t count) {
  accounts_[user].wide -= count;
  wide_ -= count;
}

std::string Ledger::release(Account& account, size_t position) {
  auto [id, charge] = std::move(account.detached[position]);
  account.detached.erase(account.detached.begin() + static_cast<std::ptrdiff_t>(position));
  account.charged -= charge;
  charged_ -= charge;
  return id;
}

}  // namespace fairlead::tunnel
