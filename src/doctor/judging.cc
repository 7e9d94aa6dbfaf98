#include "doctor/judging.h"

#include <format>

#include "doctor/causes.h"
#include "http/escapes.h"
#include "kube/node.h"

namespace fairlead::doctor {
namespace {

// A Kubernetes Status's message, or the first line of a text. A page says no more than its status does.
std::string gist_of(const Transcript& seen) {
  constexpr size_t kLongest = 160;
  std::string_view body = seen.body;
  if (body.starts_with('<') || seen.field("content-type").contains("html")) return "";
  const std::string gist = body.starts_with('{') ? kube::parse_json(body)["message"].text
                                                 : std::string(body.substr(0, body.find_first_of("\r\n")));
  // Between words, since a part of the token would not be recognised and hidden.
  return gist.size() > kLongest ? gist.substr(0, std::min(gist.rfind(' ', kLongest), kLongest)) + "..." : gist;
}

// Its query or fragment may hold a secret.
std::string_view location_of(const Transcript& seen) {
  const std::string_view location = seen.field("location");
  return location.substr(0, location.find_first_of("?#"));
}

bool says(const Transcript& seen, std::initializer_list<std::string_view> phrases) {
  const std::string text = net::to_lower(seen.body + http::percent_decode(seen.field("grpc-message")));
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return text.contains(phrase); });
}

Verdict fail_at_gateway(const Transcript& seen, const Cause& otherwise, std::string evidence) {
  const bool untrusted = says(seen, {"certificate", "x509", "tls error", "tls_error"});
  const bool down =
      seen.status == 504 || says(seen, {"could not be reached", "no ready endpoint", "no healthy upstream",
                                        "no available server", "connection refused"});
  return fail(untrusted ? cause::kBackendCertificate : down ? cause::kBackendDown : otherwise, std::move(evidence));
}

}  // namespace

std::string in_seconds(net::Duration time) {
  return std::format("{:.1f} s", std::chrono::duration<double>(time).count());
}

std::string describe(const Transcript& seen) {
  const std::string failure = seen.timed_out ? "nothing for " + in_seconds(seen.in_last_step) : seen.error;
  if (seen.status == 0) return "no answer: " + failure;
  if (const std::string_view status = seen.field("grpc-status"); !status.empty()) {
    const std::string message = http::percent_decode(seen.field("grpc-message"));
    return std::format("gRPC status {}{}", status, message.empty() ? "" : " \"" + message + '"');
  }
  std::string text = std::format("answered {}", seen.status);
  if (is_redirect(seen)) return std::format("{} to {}", text, location_of(seen));
  if (const std::string gist = seen.status >= 400 ? gist_of(seen) : ""; !gist.empty()) text += " \"" + gist + '"';
  return failure.empty() ? text : text + ", then " + failure;
}

bool is_redirect(const Transcript& seen) { return seen.status / 100 == 3 && !seen.field("location").empty(); }
bool is_denial(const Transcript& seen) { return seen.status == 401 || seen.status == 403; }
bool is_throttled(const Transcript& seen) { return seen.status == 429; }
bool is_from_echo(const Transcript& seen) { return !seen.field("fairlead-echo").empty(); }

bool is_gateway_error(const Transcript& seen) {
  return (seen.status >= 502 && seen.status <= 504) || is_traefik_500(seen);
}

bool is_traefik_500(const Transcript& seen) {
  return seen.status == 500 && seen.body == "Internal Server Error" && seen.field("server").empty();
}

Verdict judge_failure(const Patient& patient, const Transcript& seen) {
  const std::string evidence = describe(seen);
  if (is_traefik_500(seen))
    return fail(cause::kBackendCertificate, evidence + ", not the 502 of a backend that is down");
  if (is_gateway_error(seen)) return fail_at_gateway(seen, cause::kBackendUnreachable, evidence);
  if (is_redirect(seen)) return fail(cause::kRedirected, evidence);
  if (is_throttled(seen)) return fail(cause::kRateLimited, evidence);
  // A real backend is right to refuse a stranger.
  if (is_denial(seen) && patient.token.empty() && !patient.client.empty()) {
    return skip("needs --token-file: " + evidence);
  }
  if (is_denial(seen)) return fail(cause::kCredentials, evidence);
  return fail(seen.status < 300 && !seen.error.empty() ? cause::kNoAnswer : cause::kUnexpectedAnswer, evidence);
}

Verdict judge_redirect(const Patient& patient, const Transcript& handshake) {
  if (handshake.status == 0) return skip("the handshake got no answer");
  if (!is_redirect(handshake)) return pass("a WebSocket handshake is not redirected");
  const std::string location = net::to_lower(location_of(handshake));
  const bool relative = !location.substr(0, location.find('/')).contains(':');
  const std::string evidence = "a WebSocket handshake is " + describe(handshake);
  if (relative || location.starts_with("wss://") || (location.starts_with("ws://") && !patient.is_tls())) {
    return pass(evidence + ", which clients can follow (browsers and kubectl follow none)");
  }
  return fail(cause::kWebSocketRedirect, evidence);
}

Verdict judge_failed_upgrade(const Patient& patient, const Transcript& seen, bool http2_behind) {
  const std::string evidence = describe(seen);
  if (is_redirect(seen)) return skip(evidence);
  if (seen.status == 101 && was_hurried(seen, seen.elapsed - seen.in_last_step)) return too_slow();
  if (seen.status == 101) return fail(cause::kTunnelBroken, evidence + (seen.ended ? ", then the stream ended" : ""));
  if (seen.status / 100 == 2 && is_from_echo(seen)) {
    const std::string_view version = seen.field("fairlead-echo");
    return fail(version == "HTTP/2" ? cause::kUpgradeToHttp2 : cause::kUpgradeDropped,
                std::format("{}: the backend got an ordinary {} request", evidence, version));
  }
  if (seen.status / 100 == 2) return fail(cause::kUpgradeAnswered200, evidence + ", not 101");
  if (seen.status == 426 || (seen.status == 400 && says(seen, {"upgrade"})))
    return fail(cause::kUpgradeDropped, evidence);
  if (is_gateway_error(seen) && http2_behind) {
    return fail(cause::kUpgradeToHttp2, evidence + ", while other requests reach a backend that speaks HTTP/2");
  }
  const bool refused = seen.status / 100 == 4 && !is_throttled(seen) && (!is_denial(seen) || patient.client.empty());
  return refused ? fail(cause::kUpgradeRefused, evidence) : judge_failure(patient, seen);
}

Verdict judge_failed_call(const Patient& patient, const Transcript& seen) {
  if (!seen.connected) {
    const Cause& refusal = patient.is_tls() ? cause::kNoHttp2 : cause::kH2cRefused;
    return fail(seen.timed_out ? cause::kNoAnswer : refusal,
                seen.timed_out ? "no HTTP/2 SETTINGS came in time" : "the HTTP/2 preface got no HTTP/2 in reply");
  }
  // nginx takes the HTTP/2 frames that come back to an HTTP/1.1 request for HTTP/0.9, and reports the status 009.
  if (seen.error.contains("the status is not a number")) {
    return fail(cause::kGrpcAsHttp1, "the answer has no valid status, as when HTTP/2 frames are read as HTTP/0.9");
  }
  const std::string_view status = seen.field("grpc-status");
  if (status == "14" || is_gateway_error(seen) || seen.status == 500) {
    return fail_at_gateway(seen, cause::kGrpcBadGateway, describe(seen));
  }
  if (status == "7" || status == "16") {
    return patient.token.empty() ? skip("needs --token-file: " + describe(seen))
                                 : fail(cause::kCredentials, describe(seen));
  }
  if (status.empty() && seen.ended && seen.field("content-type").starts_with("application/grpc")) {
    return fail(cause::kTrailersDropped, "the response ended with no grpc-status");
  }
  return judge_failure(patient, seen);
}

Verdict confirm_slowly(const std::function<Verdict(net::Duration pause)>& attempt) {
  const Verdict first = attempt(std::chrono::milliseconds(200));
  return first.result == Result::pass ? first : attempt(std::chrono::seconds(1));
}

// It is the gap between the event and the end that counts, which a long link does not change.
Verdict check_watch(const Patient& patient, Probe watch, net::Duration length) {
  const Transcript seen = patient.send(watch.until_lines(1).pause(length / 4));
  if (seen.passed) return pass("an event arrived while the response was still open");
  if (seen.timed_out && (seen.steps_done > 0 || seen.elapsed < 2 * length)) return too_slow();
  if (seen.timed_out && seen.connected && seen.status < 300) {
    return fail(cause::kResponseBuffered, "an event sent at once had not come after " + in_seconds(seen.elapsed));
  }
  if (!seen.ended || seen.steps_done == 0 || seen.elapsed < length / 2) return judge_failure(patient, seen);
  return fail(cause::kResponseBuffered,
              "an event sent at once came only with the response's end, after " + in_seconds(seen.elapsed));
}

Verdict too_slow() { return skip("there was no time to tell; raise --timeout"); }

bool was_hurried(const Transcript& seen, net::Duration usual) {
  return seen.timed_out && seen.in_last_step < 2 * usual;
}

void start_idle_check(const Patient& patient, Examination& examination, std::string_view check, const Probe& probe,
                      size_t opening_steps) {
  const net::Duration idle = patient.options.idle;
  if (idle == net::Duration()) return examination.note(check, skip("needs --idle SECONDS"));
  examination.start(check, [&patient, probe, opening_steps, idle] {
    const Transcript seen = patient.hold(probe);
    if (seen.passed) return pass("still open after a silence of " + in_seconds(idle));
    const bool timed_out_by_proxy = seen.status == 504 || seen.status == 408;
    const bool refused = seen.status >= 300 && !timed_out_by_proxy;
    if (!seen.connected || refused || seen.steps_done < opening_steps) {
      return skip("the stream did not open: " + describe(seen));
    }
    if (seen.timed_out) return fail(cause::kIdleCut, "dead, though not closed, after a silence of " + in_seconds(idle));
    const std::string how = !seen.error.empty() ? seen.error : seen.status == 101 ? "closed" : describe(seen);
    return fail(cause::kIdleCut, std::format("cut after {} ({}){}", in_seconds(std::min(seen.elapsed, idle)), how,
                                             patient.client.empty() ? "" : ", by the proxy or by the backend itself"));
  });
}

}  // namespace fairlead::doctor
