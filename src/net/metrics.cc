#include "net/metrics.h"

#include <algorithm>
#include <list>
#include <map>
#include <mutex>

namespace fairlead::net {

// One object's cells. They outlast it, and go to the next object of the same name.
struct Metric::Share {
  std::vector<Cell> cells;
  bool is_gauge = false;
  bool taken = false;
};

struct MetricFamily {
  MetricSpec spec;
  std::list<Metric::Share> shares{};
};

namespace {

struct MetricRegistry {
  std::mutex mutex;
  std::map<std::string_view, MetricFamily> families;
};

MetricRegistry& metric_registry() {
  static auto& registry = *new MetricRegistry;  // never destroyed, since threads may outlive main()
  return registry;
}

size_t cell_count(const MetricSpec& spec) {
  size_t count = spec.type == MetricSpec::Type::histogram ? Histogram::kCells : 1;
  for (const Label& label : spec.labels) count *= label.values.size();
  return count;
}

[[gnu::cold, gnu::noinline]] Counter& byte_counter() {
  thread_local Counter total("bytes_total", "Bytes of bodies and tunnels, from clients (in) and to them (out).",
                             {{"direction", {"in", "out"}}});
  return total;
}

}  // namespace

Metric::Metric(MetricSpec spec) {
  // Spare cells at the end keep another thread's share off this one's cache line.
  constexpr size_t kPadding = 64 / sizeof(Cell);
  MetricRegistry& registry = metric_registry();
  const std::lock_guard lock(registry.mutex);
  const std::string_view name = spec.name;
  MetricFamily& family = registry.families.try_emplace(name, MetricFamily{std::move(spec)}).first->second;
  const auto free = std::ranges::find(family.shares, false, &Share::taken);
  share_ = free != family.shares.end()
               ? &*free
               : &family.shares.emplace_back(Share{std::vector<Cell>(cell_count(family.spec) + kPadding),
                                                   family.spec.type == MetricSpec::Type::gauge});
  share_->taken = true;
  cells_ = share_->cells.data();
}

Metric::~Metric() {
  const std::lock_guard lock(metric_registry().mutex);
  share_->taken = false;
  if (!share_->is_gauge) return;
  for (Cell& cell : share_->cells) cell.set(0);
}

std::vector<MetricReading> read_metrics() {
  MetricRegistry& registry = metric_registry();
  const std::lock_guard lock(registry.mutex);
  std::vector<MetricReading> readings;
  readings.reserve(registry.families.size());
  for (const auto& [name, family] : registry.families) {
    std::vector<int64_t> sums(cell_count(family.spec));
    for (const auto& share : family.shares) {
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += share.cells[i].get();
    }
    readings.push_back({family.spec, std::move(sums)});
  }
  return readings;
}

void count_bytes(Direction direction, size_t bytes) {
  // A plain pointer, so that the usual path has no guard and is inlined.
  static constinit thread_local Metric::Cell* cells = nullptr;
  if (!cells) cells = &byte_counter()[0];
  cells[static_cast<size_t>(direction)].add(static_cast<int64_t>(bytes));
}

}  // namespace fairlead::net
