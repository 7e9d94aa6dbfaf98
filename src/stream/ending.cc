#include "stream/ending.h"

#include <array>

namespace fairlead::stream {
namespace {

constexpr int kPermissionDenied = 7;
constexpr int kUnauthenticated = 16;
constexpr int kFailedPrecondition = 9;
constexpr int kResourceExhausted = 8;
constexpr int kAborted = 10;
constexpr int kUnimplemented = 12;
constexpr int kInternal = 13;
constexpr int kUnavailable = 14;  // the one that clients retry, so for everything that may pass

constexpr auto kFacts = std::to_array<ReasonFacts>({
    {"complete", 502, kUnavailable, "the backend ended the stream without a complete answer", false},
    {"cancelled", 502, kUnavailable, "the backend cancelled the request", false},
    {"connection_lost", 502, kUnavailable, "the connection to the backend was lost", false},
    {"bad_request", 400, kInternal, "", true},
    {"head_too_large", 431, kResourceExhausted, "", true},
    {"head_timeout", 408, kUnavailable, "", true},
    {"method_not_allowed", 405, kUnimplemented, "", true},
    {"not_implemented", 501, kUnimplemented, "", true},
    {"tls_required", 400, kFailedPrecondition, "", true},
    {"flood", 502, kUnavailable, "the backend sent too many frames that carry nothing", true},
    {"no_route", 404, kUnimplemented, "no route matches this host and path", true},
    {"route_closed", 503, kUnavailable, "this route is closed, because one of its rules cannot be applied", true},
    {"redirected", 302, kFailedPrecondition, "", true},
    {"certificate_refused", 400, kUnauthenticated, "", true},
    {"unauthorized", 401, kUnauthenticated, "this route needs valid credentials", true},
    {"forbidden", 403, kPermissionDenied, "access to this route is denied", true},
    {"auth_failed", 500, kUnavailable, "the service that decides on access gave no decision", true},
    {"rate_limited", 503, kUnavailable, "too many requests from this address", true},
    {"body_too_large", 413, kResourceExhausted, "", true},
    {"no_endpoints", 503, kUnavailable, "the backend has no ready endpoint", true},
    {"backend_timeout", 504, kUnavailable, "the backend took longer than this route allows", true},
    {"loop", 508, kUnavailable, "the route leads back to the gateway", true},
    {"closed_by_admin", 503, kAborted, "an operator closed this stream", true},
    {"dns_failed", 502, kUnavailable, "the backend's name could not be resolved", false},
    {"connect_failed", 502, kUnavailable, "the backend could not be reached", false},
    {"connect_timeout", 504, kUnavailable, "connecting to the backend timed out", false},
    {"tls_failed", 502, kUnavailable, "the TLS handshake with the backend failed, or its certificate is not trusted",
     false},
    {"bad_response", 502, kUnavailable, "the backend's answer is not valid in the protocol that this request needs",
     false},
    {"drained", 503, kUnavailable, "the gateway is shutting down", true},
});
static_assert(kFacts.size() == static_cast<size_t>(Reason::drained) + 1);

}  // namespace

Ending Ending::of_bad_request(const http::Fault& fault) {
  const Reason reason = fault.status == 431   ? Reason::head_too_large
                        : fault.status == 405 ? Reason::method_not_allowed
                        : fault.status == 501 ? Reason::not_implemented
                                              : Reason::bad_request;
  return {.reason = reason, .detail = fault.what, .status = fault.status == 421 ? fault.status : 0};
}

int Ending::http_status() const { return status != 0 ? status : facts_of(reason).status; }

const ReasonFacts& facts_of(Reason reason) { return kFacts[static_cast<size_t>(reason)]; }

std::string_view name_of(Party party) {
  return party == Party::client ? "client" : party == Party::backend ? "backend" : "gateway";
}

}  // namespace fairlead::stream
