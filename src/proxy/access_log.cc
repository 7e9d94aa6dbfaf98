#include "proxy/access_log.h"

#include <format>

#include "http/json_text.h"
#include "net/calendar.h"
#include "net/number.h"

namespace fairlead::proxy {
namespace {
using namespace std::string_view_literals;
constexpr size_t kBatchSize = 256 * 1024;
constexpr auto kBatchDelay = std::chrono::milliseconds(50);
}  // namespace

std::string_view AccessLog::AddressText::of(const net::Address& next) {
  if (next != address || text.empty()) text = next.port == 0 ? next.ip_text() : next.text();
  address = next;
  return text;
}

std::string_view AccessLog::time_text() {
  const net::Time turn = net::Loop::current().now();
  if (turn - time_turn_ >= std::chrono::milliseconds(1)) {
    time_turn_ = turn;
    time_text_ = net::utc_now<std::chrono::milliseconds>();
  }
  return time_text_;
}

void AccessLog::append(const Record& record, const stream::Ending& ending, stream::Party ended_by) {
  const auto raw = [this](const auto&... texts) { lines_.append_all(texts...); };
  const auto text = [&](std::string_view key, std::string_view value) {
    http::is_plain_json(value) ? raw(key, "\"", value, "\"") : raw(key, http::json_string(value));
  };
  const auto number = [&](std::string_view key, auto value) { raw(key, net::Digits(value).view()); };

  if (record.route && record.route->policy && !record.route->policy->access_log) return;
  raw(R"({"time":")", time_text());
  text(R"(","id":)", record.text(Record::kId));
  raw(R"(,"client":")", client_.of(record.client), R"(","protocol":")",
      record.kind == Kind::connection || record.kind >= Kind::tcp ? "" : name_of(record.version), R"(","tls":)",
      record.tls ? "true"sv : "false"sv, R"(,"kind":")", name_of(record.kind));
  text(R"(","method":)", record.text(Record::kMethod));
  text(R"(,"host":)", record.text(Record::kHost));
  text(R"(,"path":)", record.text(Record::kPath));
  if (const std::string_view parent = record.text(Record::kTraceParent); !parent.empty()) {
    text(R"(,"traceparent":)", parent);
    if (!record.text(Record::kTraceState).empty()) text(R"(,"tracestate":)", record.text(Record::kTraceState));
  }
  if (!record.user.empty()) text(R"(,"user":)", record.user);
  number(R"(,"status":)", record.status);
  if (record.grpc_status >= 0) number(R"(,"grpc_status":)", record.grpc_status);
  if (record.route) text(R"(,"route":)", record.route->name);
  const client::Destination& destination = record.destination;
  if (destination.address.port != 0) raw(R"(,"backend":")", backend_.of(destination.address), "\"");
  if (destination.version) raw(R"(,"backend_protocol":")", name_of(*destination.version), "\"");
  number(R"(,"bytes_in":)", record.bytes_in);
  number(R"(,"bytes_out":)", record.bytes_out);
  const auto micros = std::chrono::floor<std::chrono::microseconds>(net::Loop::current().now() - record.start).count();
  number(R"(,"duration_ms":)", micros / 1000);
  raw(".", net::Digits(1000 + micros % 1000).view().substr(1));
  raw(R"(,"ended_by":")", name_of(ended_by), R"(","reason":")", facts_of(ending.reason).name, "\"");
  if (!ending.detail.empty()) text(R"(,"detail":)", ending.detail);
  raw("}\n");

  if (lines_.size() >= kBatchSize) return flush();
  if (!timer_.running()) timer_.start(kBatchDelay);
}

void AccessLog::flush() {
  if (!lines_.empty()) writer_->write(lines_.view());
  lines_.clear();
}

}  // namespace fairlead::proxy
