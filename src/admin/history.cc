#include "admin/history.h"

#include <numeric>

#include "admin/json.h"
#include "http/json_text.h"
#include "net/metrics.h"

namespace fairlead::admin {
namespace {
constexpr auto kSampleInterval = std::chrono::seconds(2);
constexpr size_t kSamplesKept = 151;  // five minutes
}  // namespace

void History::take_sample() {
  timer_.start(kSampleInterval);
  if (samples_.size() == kSamplesKept) samples_.pop_front();
  Sample& sample = samples_.emplace_back(Sample{net::Loop::current().now()});
  for (const auto& [spec, cells] : net::read_metrics()) {
    const int64_t sum = std::accumulate(cells.begin(), cells.end(), int64_t{0});
    if (spec.name == "requests_total") {
      sample.requests = sum;
    } else if (spec.name == "failures_total") {
      sample.failures = sum;
    } else if (spec.name == "bytes_total") {
      sample.bytes_in = cells[static_cast<size_t>(net::Direction::in)];
      sample.bytes_out = sum - sample.bytes_in;
    } else if (spec.name == "response_seconds") {
      constexpr size_t kCells = net::Histogram::kCells;
      for (size_t last = kCells - 1; last < cells.size(); last += kCells) sample.response_microseconds += cells[last];
      sample.responses = sum - sample.response_microseconds;
    }
  }
}

std::string History::json() const {
  return http::json_array(samples_, [](const Sample& sample) {
    return Json()
        .number("age_ms", (net::Loop::current().now() - sample.time) / std::chrono::milliseconds(1))
        .number("requests", sample.requests)
        .number("failures", sample.failures)
        .number("bytes_in", sample.bytes_in)
        .number("bytes_out", sample.bytes_out)
        .number("responses", sample.responses)
        .number("response_us", sample.response_microseconds)
        .end();
  });
}

}  // namespace fairlead::admin
