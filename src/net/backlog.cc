#include "net/backlog.h"

#include <algorithm>
#include <cstdlib>
#include <format>
#include <limits>
#include <map>
#include <vector>

#include "net/diagnostics.h"
#include "net/loop.h"

namespace fairlead::net {
namespace {

// Threads tell each other in steps of this, so that a request touches nothing shared.
constexpr ptrdiff_t kReportingStep = 512 * 1024;
constexpr ptrdiff_t kNoBudget = std::numeric_limits<ptrdiff_t>::max();

std::atomic<ptrdiff_t> backlog_budget = kNoBudget;
std::atomic<ptrdiff_t> backlog_sharers = 1;
std::atomic<ptrdiff_t> buffered = 0;
std::atomic<ptrdiff_t> next_relief_at = 0;
constinit thread_local ptrdiff_t unreported = 0;

struct Reader {
  ptrdiff_t bytes = 0;
  std::vector<Backlog> backlogs;  // the fullest last
};

void report_dropping(const Address& reader) {
  thread_local Throttle throttle;
  if (!throttle.lets_through()) return;
  const std::string who = reader.is_wildcard() ? "a backend" : reader.ip_text();
  say(std::format("over --max-buffered: cutting streams that {} is not reading", who));
}

// Brings this loop an eighth under its share of the budget, or the process as far under the whole, if that is less.
void relieve() {
  std::vector<Backlog> all;
  for (Resident& resident : Loop::current().residents()) resident.list_backlogs(all);
  std::ranges::sort(all, {}, &Backlog::bytes);
  std::map<Address, Reader> readers;
  ptrdiff_t here = 0;
  for (Backlog& backlog : all) {
    Reader& reader = readers[backlog.reader.holder()];
    reader.bytes += static_cast<ptrdiff_t>(backlog.bytes);
    here += static_cast<ptrdiff_t>(backlog.bytes);
    reader.backlogs.push_back(std::move(backlog));
  }
  std::multimap<ptrdiff_t, Reader*, std::greater<>> heaviest;
  for (auto& [address, reader] : readers) heaviest.emplace(reader.bytes, &reader);

  const ptrdiff_t aim = backlog_budget / 8 * 7;
  for (ptrdiff_t excess = std::min(buffered - aim, here - aim / backlog_sharers); excess > 0;) {
    Reader& reader = *heaviest.extract(heaviest.begin()).mapped();
    const Backlog fullest = std::move(reader.backlogs.back());
    reader.backlogs.pop_back();
    reader.bytes -= static_cast<ptrdiff_t>(fullest.bytes);
    excess -= static_cast<ptrdiff_t>(fullest.bytes);
    if (!reader.backlogs.empty()) heaviest.emplace(reader.bytes, &reader);
    report_dropping(fullest.reader);
    fullest.drop();
  }
}

}  // namespace

void limit_backlogs(size_t budget, size_t workers) {
  backlog_budget = static_cast<ptrdiff_t>(budget);
  backlog_sharers = static_cast<ptrdiff_t>(workers);
}

void count_buffered(ptrdiff_t bytes) {
  unreported += bytes;
  if (std::abs(unreported) < kReportingStep) return;
  const ptrdiff_t total = buffered += std::exchange(unreported, 0);
  const ptrdiff_t budget = backlog_budget;
  if (const bool tight = total > budget / 2; tight != memory_is_tight()) memory_tight = tight;
  if (total <= budget) {
    if (next_relief_at != 0) next_relief_at = 0;
  } else if (bytes > 0 && total > next_relief_at) {
    next_relief_at = total + budget / 16;  // each relief walks every connection
    Loop::current().post([] { Loop::run_everywhere(relieve); });
  }
}

}  // namespace fairlead::net
