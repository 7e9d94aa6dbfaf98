#include "net/resolver.h"

#include <netdb.h>

#include <algorithm>
#include <cstring>
#include <system_error>
#include <thread>

namespace fairlead::net {
namespace {

constexpr auto kFreshFor = std::chrono::seconds(5);  // getaddrinfo does not tell the record's TTL
constexpr auto kFailureFreshFor = std::chrono::milliseconds(500);
constexpr auto kUsableFor = std::chrono::seconds(30);  // after this, an address may be somebody else's
constexpr auto kPromptAnswer = std::chrono::seconds(1);
constexpr size_t kMostLookUps = 16;  // in each lane
constexpr size_t kMostWaitingNames = 4096;

Resolution take_addresses(addrinfo* list) {
  std::vector<Address> addresses;
  for (const addrinfo* item = list; item; item = item->ai_next) {
    sockaddr_storage storage{};
    std::memcpy(&storage, item->ai_addr, item->ai_addrlen);
    addresses.push_back(Address::from_sockaddr(storage));
  }
  freeaddrinfo(list);
  const bool v4_first = addresses.at(0).is_v4();
  std::ranges::sort(addresses, {},
                    [v4_first](const Address& each) { return std::pair(each.is_v4() != v4_first, each); });
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
  const auto preferred = static_cast<size_t>(std::ranges::count(addresses, v4_first, &Address::is_v4));
  return {std::move(addresses), {}, preferred};
}

}  // namespace

Resolution resolve_now(const std::string& name) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_flags = AI_PASSIVE;
  addrinfo* list = nullptr;
  if (const int error = getaddrinfo(name.empty() ? nullptr : name.c_str(), "0", &hints, &list)) {
    return {{}, gai_strerror(error), 0, error == EAI_NONAME || error == EAI_NODATA};
  }
  return take_addresses(list);
}

struct Resolver::Entry {
  enum class Pace : uint8_t { unknown, prompt, slow };

  std::string name;
  Resolution answer;
  Time fresh_until;
  Time usable_until;
  Pace pace = Pace::unknown;
  bool looking_up = false;
  List<Waiter> waiters;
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
  if (!slot) (slot = std::make_shared<Entry>())->name = name;
  const std::shared_ptr<Entry> entry = slot;
  if (now >= entry->fresh_until && !entry->looking_up) look_up(entry);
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

void Resolver::look_up(const std::shared_ptr<Entry>& entry) {
  Lane& lane = entry->pace == Entry::Pace::prompt ? prompt_ : doubtful_;
  if (lane.waiting.size() >= kMostWaitingNames) return conclude(*entry, {{}, "too many names are being looked up"});
  entry->looking_up = true;
  entry->pace == Entry::Pace::unknown ? lane.waiting.push_front(entry) : lane.waiting.push_back(entry);
  start_look_ups(lane);
}

// The threads are not waited for, since getaddrinfo cannot be cancelled and would hold up an exit.
void Resolver::start_look_ups(Lane& lane) {
  while (lane.running < kMostLookUps && !lane.waiting.empty()) {
    const std::shared_ptr<Entry> entry = std::move(lane.waiting.front());
    lane.waiting.pop_front();
    ++lane.running;
    const auto report = [this, &lane, weak = std::weak_ptr(entry), loop = &Loop::current(),
                         start = Clock::now()](Resolution found) {
      const bool prompt = Clock::now() - start < kPromptAnswer;
      Loop::post_if_alive(loop, [this, &lane, weak, prompt, found = std::move(found)]() mutable {
        const std::shared_ptr<Entry> asked = weak.lock();
        if (!asked) return;  // and neither is the resolver there
        asked->pace = prompt ? Entry::Pace::prompt : Entry::Pace::slow;
        --lane.running;
        start_look_ups(lane);
        conclude(*asked, std::move(found));
      });
    };
    try {
      std::thread([report, name = entry->name] { report(resolve_now(name)); }).detach();
    } catch (const std::system_error& error) {
      report({{}, error.what()});
    }
  }
}

void Resolver::conclude(Entry& entry, Resolution found) {
  if (!found.addresses.empty() || found.no_such_name || entry.answer.addresses.empty()) entry.answer = std::move(found);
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

}  // namespace fairlead::net
