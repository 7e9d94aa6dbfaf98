#include "stream/reply.h"

#include <format>

#include "http/escapes.h"
#include "http/json_text.h"
#include "net/ascii.h"

namespace fairlead::stream {
namespace {

std::string explain(const Ending& ending, std::string_view request_id) {
  const std::string_view explanation = facts_of(ending.reason).explanation;
  std::string text;
  text.reserve(160);
  text.append("fairlead: ").append(explanation.empty() ? ending.detail : explanation);
  if (!request_id.empty()) text.append(" (request id ").append(request_id) += ')';
  return text;
}

void add_grpc_status(http::Head& head, const Ending& ending, std::string_view request_id) {
  head.add("grpc-status", std::to_string(facts_of(ending.reason).grpc_status));
  head.add("grpc-message", http::percent_encode(explain(ending, request_id)));
}

std::string kubernetes_status(int status, std::string_view message) {
  // kubectl takes NotFound to be about the object that was asked for, and drops the message.
  const std::string_view reason = status == 400   ? "BadRequest"
                                  : status == 401 ? "Unauthorized"
                                  : status == 403 ? "Forbidden"
                                  : status >= 502 ? "ServiceUnavailable"
                                                  : "";
  return std::format(
      R"({{"kind":"Status","apiVersion":"v1","metadata":{{}},"status":"Failure","message":{},"reason":"{}","code":{}}})"
      "\n",
      http::json_string(message), reason, status);
}

}  // namespace

Dialect dialect_of(const http::Head& request) {
  if (request.grpc) return Dialect::grpc;
  for (const http::Field& field : request.fields) {
    const auto is = [&field](std::string_view name) { return net::equals_nocase(field.name, name); };
    const auto has = [&field](std::string_view part) { return field.value.contains(part); };
    if ((is("accept") && (has("application/json") || has("vnd.kubernetes"))) ||
        (is("user-agent") && (has("kubernetes/") || field.value.starts_with("kubectl"))) ||
        (is("sec-websocket-protocol") && has(".k8s.io")) || is("x-stream-protocol-version")) {
      return Dialect::kubernetes;
    }
  }
  return Dialect::plain;
}

http::Head response_head(int status, std::string_view content_type) {
  http::Head head;
  head.status = status;
  head.fields.reserve(8);
  head.add("Content-Type", content_type, http::Known::content_type);
  return head;
}

void reply(Stream& client, http::Head head, std::string_view body) {
  head.set_content_length(body.size());
  client.write_head(head, false);
  client.write_data(body);
  client.write_end(nullptr);
}

void reply_with_failure(Stream& client, Dialect dialect, const Ending& ending, std::string_view request_id) {
  const int status = ending.http_status();
  http::Head head = dialect == Dialect::grpc         ? response_head(200, "application/grpc")
                    : dialect == Dialect::kubernetes ? response_head(status, "application/json")
                                                     : response_head(status, "text/plain; charset=utf-8");
  if (!request_id.empty()) head.add("X-Request-ID", request_id, http::Known::request_id);
  if (dialect == Dialect::grpc) {
    add_grpc_status(head, ending, request_id);
    return client.write_head(head, true);
  }
  head.add_all(ending.fields);
  head.add("X-Content-Type-Options", "nosniff");
  const std::string message = explain(ending, request_id);
  reply(client, std::move(head), dialect == Dialect::kubernetes ? kubernetes_status(status, message) : message + '\n');
}

void end_grpc_with_failure(Stream& client, const Ending& ending, std::string_view request_id) {
  http::Head trailers;
  add_grpc_status(trailers, ending, request_id);
  client.write_end(&trailers);
}

}  // namespace fairlead::stream
