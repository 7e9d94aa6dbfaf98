#include "proxy/meters.h"

#include <format>

namespace fairlead::proxy {
namespace {

constexpr auto kCodeClasses = std::to_array<std::string_view>({"none", "1xx", "2xx", "3xx", "4xx", "5xx", "other"});
constexpr auto kGrpcStatuses = std::to_array<std::string_view>(
    {"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS",
     "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED",
     "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED"});
constexpr size_t kGrpcUnknown = 2;
constexpr size_t kParties = 3;

template <typename Enum>
std::vector<std::string_view> names_between(Enum first, Enum last, auto name) {
  std::vector<std::string_view> names;
  for (auto i = static_cast<size_t>(first); i <= static_cast<size_t>(last); ++i) {
    names.push_back(name(static_cast<Enum>(i)));
  }
  return names;
}

size_t series_of(Kind kind) { return static_cast<size_t>(kind) - static_cast<size_t>(Kind::http); }

[[gnu::cold]] void note_if_failed(const Record& record, const stream::Ending& ending, stream::Party ended_by) {
  using enum stream::Reason;
  if (ending.reason == complete || ending.reason == cancelled || ending.reason == redirected) {
    if (record.status >= 500) {
      net::note_failure(record.as_stream(), "backend_error", std::format("the backend answered {}", record.status));
    } else if (ending.reason == cancelled && ended_by == stream::Party::backend) {
      net::note_failure(record.as_stream(), "cancelled", "the backend cancelled the request");
    }
    return;
  }
  const stream::ReasonFacts& facts = facts_of(ending.reason);
  if (ending.reason == connection_lost) {
    return net::note_failure(record.as_stream(), facts.name,
                             std::format("on the {}'s side: {}", name_of(ended_by), ending.detail));
  }
  net::note_failure(record.as_stream(), facts.name, ending.detail.empty() ? facts.explanation : ending.detail);
}

}  // namespace

std::vector<std::string_view> stream_kinds() {
  return names_between(Kind::http, Kind::passthrough, [](Kind kind) { return name_of(kind); });
}

Meters::Meters()
    : requests_("requests_total", "Requests and TCP streams, counted when their answer begins.",
                {{"kind", stream_kinds()}, {"code", {kCodeClasses.begin(), kCodeClasses.end()}}}),
      grpc_calls_("grpc_calls_total", "gRPC calls that ended with a status.",
                  {{"status", {kGrpcStatuses.begin(), kGrpcStatuses.end()}}}),
      closes_("closes_total", "Requests and streams that ended, and connections that failed outside one.",
              {{"reason", names_between(stream::Reason::complete, stream::Reason::drained,
                                        [](stream::Reason reason) { return facts_of(reason).name; })},
               {"by", names_between(stream::Party::client, stream::Party::gateway,
                                    [](stream::Party party) { return name_of(party); })}}),
      latency_("response_seconds", "From a request's head to the head of the backend's answer.",
               {{"kind", stream_kinds()}}) {}

void Meters::count_request(const Record& record) {
  const size_t code = std::min<size_t>(record.status / 100U, kCodeClasses.size() - 1);
  requests_[series_of(record.kind) * kCodeClasses.size() + code].add();
}

void Meters::count_response(Record& record) {
  record.counted = true;
  count_request(record);
  latency_.observe(series_of(record.kind), net::Loop::current().now() - record.start);
}

void Meters::count_ending(const Record& record, const stream::Ending& ending, stream::Party ended_by) {
  if (!record.counted && record.kind != Kind::connection) count_request(record);
  closes_[static_cast<size_t>(ending.reason) * kParties + static_cast<size_t>(ended_by)].add();
  if (record.grpc_status >= 0) {
    const size_t status = static_cast<uint8_t>(record.grpc_status);
    grpc_calls_[status < kGrpcStatuses.size() ? status : kGrpcUnknown].add();
  }
  if (ending.reason != stream::Reason::complete || record.status >= 500) note_if_failed(record, ending, ended_by);
}

}  // namespace fairlead::proxy
