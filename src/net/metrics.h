#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <string_view>
#include <vector>

// What /metrics shows. A metric is declared by making one, as a member of something long-lived or as a thread_local:
//
//   net::Counter logins_{"jump_logins_total", "Attempts to log in.", {{"result", {"accepted", "refused"}}}};
//   logins_[accepted ? 0 : 1].add();
//
// Each object is written by one thread, with a plain store. A reader sums all those of the same name.
// Making one takes a lock. Every text is a constant, which is what bounds the label sets.
namespace fairlead::net {

struct Label {
  std::string_view name;
  std::vector<std::string_view> values;
};

struct MetricSpec {
  enum class Type : uint8_t { counter, gauge, histogram };

  Type type;
  std::string_view name;  // without `fairlead_`
  std::string_view help;
  std::vector<Label> labels;
};

class Metric {
 public:
  class Cell {
   public:
    int64_t get() const { return value_.load(std::memory_order_relaxed); }
    void set(int64_t value) { value_.store(value, std::memory_order_relaxed); }
    void add(int64_t amount = 1) { set(get() + amount); }

   private:
    std::atomic<int64_t> value_ = 0;
  };

  Metric(const Metric&) = delete;
  Metric& operator=(const Metric&) = delete;

  // By the position of the label's value, as a number or an enum. With several labels, the last varies fastest.
  Cell& operator[](auto series) { return cells_[static_cast<size_t>(series)]; }
  void add(int64_t amount = 1) { cells_->add(amount); }

 protected:
  explicit Metric(MetricSpec spec);
  // What was counted stays counted. A gauge's share is withdrawn.
  ~Metric();

 private:
  struct Share;
  friend struct MetricFamily;
  Share* share_;
  Cell* cells_;
};

struct Counter : Metric {
  Counter(std::string_view name, std::string_view help, std::vector<Label> labels = {})
      : Metric({MetricSpec::Type::counter, name, help, std::move(labels)}) {}
};

struct Gauge : Metric {
  Gauge(std::string_view name, std::string_view help, std::vector<Label> labels = {})
      : Metric({MetricSpec::Type::gauge, name, help, std::move(labels)}) {}
  void set(int64_t value) { (*this)[0].set(value); }
};

// Of durations, shown in seconds.
struct Histogram : private Metric {
  static constexpr auto kBoundsInMicroseconds = std::to_array<int64_t>(
      {500, 1'000, 2'500, 5'000, 10'000, 25'000, 50'000, 100'000, 250'000, 500'000, 1'000'000, 2'500'000, 10'000'000});
  // A series has a count for each bound, one for the rest, and the sum in microseconds.
  static constexpr size_t kCells = kBoundsInMicroseconds.size() + 2;

  Histogram(std::string_view name, std::string_view help, std::vector<Label> labels = {})
      : Metric({MetricSpec::Type::histogram, name, help, std::move(labels)}) {}

  void observe(size_t series, std::chrono::nanoseconds duration) {
    const int64_t microseconds = std::chrono::duration_cast<std::chrono::microseconds>(duration).count();
    size_t bucket = 0;
    while (bucket < kBoundsInMicroseconds.size() && microseconds > kBoundsInMicroseconds[bucket]) ++bucket;
    (*this)[series * kCells + bucket].add();
    (*this)[series * kCells + kCells - 1].add(microseconds);
  }
};

struct MetricReading {
  MetricSpec spec;
  std::vector<int64_t> cells;
};

// From any thread, in order of name.
std::vector<MetricReading> read_metrics();

// Counts bytes of bodies and tunnels as they pass from and to clients. A Pump does this itself.
enum class Direction : uint8_t { in, out };
void count_bytes(Direction direction, size_t bytes);

}  // namespace fairlead::net
