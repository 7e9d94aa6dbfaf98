#include "net/open_stream.h"

#include <algorithm>

#include "net/diagnostics.h"

namespace fairlead::net {
namespace {

constexpr size_t kMostFailures = 50;
constexpr size_t kLongestCause = 1024;

thread_local std::vector<Failure> failures;

// Repeats share an entry, so that a flood of one failure does not push out the others.
Failure& failure_entry(std::string_view reason, std::string_view route) {
  const auto same = std::ranges::find_if(
      failures, [&](const Failure& failure) { return failure.reason == reason && failure.route == route; });
  if (same != failures.end()) return *same;
  Failure& entry = failures.size() < kMostFailures ? failures.emplace_back()
                                                   : *std::ranges::min_element(failures, {}, &Failure::time);
  return entry = {reason, std::string(route)};
}

}  // namespace

Counter& failure_counter() {
  thread_local Counter total("failures_total", "Requests, streams and connections that failed or were refused.");
  return total;
}

void note_failure(const OpenStream& stream, std::string_view reason, std::string_view cause) {
  failure_counter().add();
  Failure& failure = failure_entry(reason, stream.route);
  ++failure.count;
  failure.time = Loop::current().now();
  failure.kind = stream.kind;
  failure.cause = shortened(cause, kLongestCause);
  failure.user = stream.user;
  failure.host = stream.host;
  failure.path = stream.path;
  failure.request_id = stream.request_id;
  failure.client = stream.client;
  failure.backend = stream.backend;
  failure.backend_name = stream.backend_name;
}

const std::vector<Failure>& recent_failures() { return failures; }

}  // namespace fairlead::net
