#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "http/head.h"

namespace fairlead::stream {

enum class Reason : uint8_t {
  complete,
  cancelled,
  connection_lost,
  bad_request,
  head_too_large,
  head_timeout,
  method_not_allowed,
  not_implemented,
  tls_required,
  flood,
  no_route,
  route_closed,
  redirected,
  certificate_refused,
  unauthorized,
  forbidden,
  auth_failed,
  rate_limited,
  body_too_large,
  no_endpoints,
  backend_timeout,
  loop,
  closed_by_admin,
  dns_failed,
  connect_failed,
  connect_timeout,
  tls_failed,
  bad_response,
  drained,
};

// Whether a request that got no answer may be sent again.
enum class Retry : uint8_t { never, if_idempotent, unprocessed };

// Why a stream ended.
struct Ending {
  static Ending of_bad_request(const http::Fault& fault);
  int http_status() const;

  Reason reason = Reason::complete;
  std::string detail{};  // for the log: it may name internal addresses
  Retry retry = Retry::never;
  uint32_t http2_code = 0;  // if it was a RST_STREAM
  // For the answer to the caller: a status in place of the reason's own, and more fields.
  int status = 0;
  std::vector<std::pair<std::string, std::string>> fields{};
};

enum class Party : uint8_t { client, backend, gateway };

struct ReasonFacts {
  std::string_view name;
  int status;
  int grpc_status;
  // What a caller is told. Empty where the detail is about the caller's own request, and is told instead.
  std::string_view explanation;
  // It was this gateway that decided to end the stream, whichever side gave it cause.
  bool ours;
};

const ReasonFacts& facts_of(Reason reason);
std::string_view name_of(Party party);

}  // namespace fairlead::stream
