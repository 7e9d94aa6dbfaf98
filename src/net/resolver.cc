#include "net/resolver.h"

#include <netdb.h>
#include <uv.h>

#include <algorithm>
#include <cstring>

namespace fairlead::net {
namespace {

constexpr auto kFreshFor = std::chrono::seconds(5);  // getaddrinfo does not tell the record's TTL
constexpr auto kFailureFreshFor = std::chrono::milliseconds(500);
constexpr auto kUsableFor = std::chrono::seconds(30);  // after this, an address may be somebody else's

addrinfo stream_hints() {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_flags = AI_PASSIVE;
  return hints;
}

Resolution take_addresses(addrinfo* list) {
  std::vector<Address> addresses;
  for (const addrinfo* item = list; item; item = item->ai_next) {
    sockaddr_storage storage{};
    std::memcpy(&storage, item->ai_addr, item->ai_addrlen);
    addresses.push_back(Address::from_sockaddr(storage));
  }
  uv_freeaddrinfo(list);
  const bool v4_first = addresses.at(0).is_v4();
  std::ranges::sort(addresses, {},
                    [v4_first](const Address& each) { return std::pair(each.is_v4() != v4_first, each); });
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
  const auto preferred = static_cast<size_t>(std::ranges::count(addresses, v4_first, &Address::is_v4));
  return {std::move(addresses), {}, preferred};
}

}  // namespace

Resolution resolve_now(const std::string& name) {
  const addrinfo hints = stream_hints();
  addrinfo* list = nullptr;
  if (const int error = getaddrinfo(name.empty() ? nullptr : name.c_str(), "0", &hints, &list)) {
    return {{}, gai_strerror(error)};
  }
  return take_addresses(list);
}

struct Resolver::Entry {
  Resolution answer;
  Time fresh_until;
  Time usable_until;
  bool looking_up = false;
  List<Waiter> waiters;
};

struct Resolver::Lookup {
  static void on_done(uv_getaddrinfo_t* request, int status, addrinfo* list) {
    const std::unique_ptr<Lookup> lookup(static_cast<Lookup*>(request->data));
    Entry& entry = *lookup->entry;
    if (status == 0) {
      entry.answer = take_addresses(list);
    } else if (entry.answer.addresses.empty() || status == UV_EAI_NONAME || status == UV_EAI_NODATA) {
      entry.answer = {{}, uv_strerror(status)};
    }
    const Time now = Loop::current().now();
    const bool known = !entry.answer.addresses.empty();
    entry.fresh_until = now + (known ? Duration(kFreshFor) : kFailureFreshFor);
    entry.usable_until = known ? now + kUsableFor : entry.fresh_until;
    entry.looking_up = false;
    while (!entry.waiters.empty()) {
      Waiter& waiter = entry.waiters.front();
      entry.waiters.pop_front();
      waiter.on_resolved(entry.answer);
    }
  }

  uv_getaddrinfo_t request{};
  std::shared_ptr<Entry> entry;
};

void Resolver::resolve(const std::string& name, Waiter& waiter) {
  const Time now = Loop::current().now();
  if (entries_.size() >= sweep_at_) {
    std::erase_if(entries_, [now](const auto& each) {
      return !each.second->looking_up && each.second->usable_until + kUsableFor < now;
    });
    sweep_at_ = 2 * entries_.size() + 64;
  }
  std::shared_ptr<Entry>& slot = entries_[name];
  if (!slot) slot = std::make_shared<Entry>();
  const std::shared_ptr<Entry> entry = slot;
  if (now >= entry->fresh_until && !entry->looking_up) look_up(name, entry);
  if (now < entry->usable_until) return waiter.on_resolved(entry->answer);
  entry->waiters.push_back(waiter);
}

void Resolver::doubt(const std::string& name) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return;
  Entry& entry = *found->second;
  entry.fresh_until = std::min(entry.fresh_until, Loop::current().now() + kFailureFreshFor);
  entry.usable_until = entry.fresh_until;
}

void Resolver::look_up(const std::string& name, const std::shared_ptr<Entry>& entry) {
  auto lookup = std::make_unique<Lookup>(Lookup{{}, entry});
  const addrinfo hints = stream_hints();
  const int error = uv_getaddrinfo(Loop::current().uv(), &lookup->request, Lookup::on_done, name.c_str(), "0", &hints);
  uv_getaddrinfo_t& request = lookup->request;
  request.data = lookup.release();
  entry->looking_up = true;
  if (error != 0) Lookup::on_done(&request, error, nullptr);
}

}  // namespace fairlead::net
