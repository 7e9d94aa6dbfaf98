#include "proxy/record.h"

#include <algorithm>

#include "proxy/forwarding.h"

namespace fairlead::proxy {
namespace {

// W3C Trace Context.
struct Trace {
  std::string_view parent;
  std::string state;
};

Trace trace_of(const http::Head& request) {
  Trace trace;
  for (const http::Field& field : request.fields) {
    if (!net::equals_nocase(field.name, "traceparent")) continue;
    trace.parent = field.value;
    trace.state = request.joined("tracestate");
    break;
  }
  return trace;
}

}  // namespace

Kind kind_of(const http::Head& request) {
  if (request.upgrade.empty()) return request.grpc ? Kind::grpc : Kind::http;
  if (net::starts_with_nocase(request.upgrade, "websocket")) return Kind::websocket;
  return net::starts_with_nocase(request.upgrade, "spdy/") ? Kind::spdy : Kind::upgrade;
}

std::string_view name_of(Kind kind) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"connection", "http", "grpc", "websocket", "spdy", "upgrade", "tcp", "passthrough"});
  return kNames[static_cast<size_t>(kind)];
}

void Record::describe(const http::Head& request, std::string_view id) {
  kind = kind_of(request);
  version = request.version;
  // A request that was refused may have a password in either.
  const std::string_view host = request.authority.substr(request.authority.rfind('@') + 1);
  const std::string_view target = request.target.starts_with('/') || request.target == "*" ? request.path() : "";
  const std::string_view path = target.substr(0, target.find('#'));
  const Trace trace = trace_of(request);
  const std::array parts = {id,
                            request.method.substr(0, 32),
                            host.substr(0, 260),
                            path.substr(0, 1024),
                            trace.parent.substr(0, 128),
                            std::string_view(trace.state).substr(0, 512)};
  size_t size = 0;
  for (size_t i = 0; i < parts.size(); ++i) ends_[i] = static_cast<uint16_t>(size += parts[i].size());
  texts_ = std::make_unique_for_overwrite<char[]>(size);
  char* at = texts_.get();
  for (const std::string_view part : parts) at = std::ranges::copy(part, at).out;
}

net::OpenStream Record::as_stream() const {
  return {.kind = name_of(kind),
          .start = start,
          .user = user,
          .route = route ? std::string_view(route->name) : "",
          .host = text(kHost),
          .path = text(kPath),
          .request_id = text(kId),
          .client = client,
          .backend = destination.address,
          .bytes_in = bytes_in,
          .bytes_out = bytes_out};
}

}  // namespace fairlead::proxy
