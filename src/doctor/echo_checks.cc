// With `fairlead echo` as the backend, which tells what reached it.

#include <format>

#include "doctor/causes.h"
#include "doctor/checks.h"
#include "doctor/judging.h"
#include "kube/node.h"
#include "net/joined.h"
#include "net/number.h"

namespace fairlead::doctor {
namespace {

constexpr int kRounds = 3;
constexpr size_t kMiB = 1024 * 1024;
constexpr std::string_view kQuery = "?command=ls&command=%2F";

std::string echo_path(const Patient& patient) { return patient.url.path + "/fairlead-doctor"; }

std::vector<std::string> values_received(const Transcript& seen, std::string_view name) {
  std::vector<std::string> values;
  const kube::Node request = kube::parse_json(seen.body);
  for (const kube::Node& field : request["headers"].children) {
    const auto& pair = field.children;
    if (pair.size() == 2 && net::equals_nocase(pair[0].text, name)) values.push_back(pair[1].text);
  }
  return values;
}

uint64_t number_received(const Transcript& seen, std::string_view name) {
  return net::parse_number<uint64_t>(kube::parse_json(seen.body)[name].text).value_or(0);
}

// The prefix is there twice, so that stripping it twice shows.
std::string first_target(const Patient& patient) { return patient.url.path + echo_path(patient) + std::string(kQuery); }

Verdict judge_backend(const Patient& patient, const Transcript& seen) {
  if (seen.passed && is_from_echo(seen)) {
    return pass(std::format("`fairlead echo` is reached over {}", seen.field("fairlead-echo")));
  }
  if (is_redirect(seen)) return skip(describe(seen) + "; to check that side, run the doctor on it");
  if (seen.passed || seen.status == 404) return fail(cause::kNotEcho, describe(seen));
  return judge_failure(patient, seen);
}

Verdict judge_path(const Patient& patient, const Transcript& seen) {
  const std::string sent = first_target(patient);
  const std::string got = kube::parse_json(seen.body)["target"].text;
  std::string base = patient.options.backend_path;
  while (base.ends_with('/')) base.pop_back();
  const size_t prefix = patient.url.path.size();
  const std::string evidence = got == sent ? "the path and the query arrived as sent" : sent + " arrived as " + got;
  if (got == base + sent.substr(prefix)) return pass(evidence);
  if (prefix > 0 && got == sent) return fail(cause::kPrefixKept, sent + " arrived unchanged");
  if (prefix > 0 && got == base + sent.substr(2 * prefix)) return fail(cause::kPrefixTwice, evidence);
  return fail(cause::kPathChanged, evidence);
}

Verdict check_underscores(const Patient& patient, net::Duration usual) {
  const Transcript seen = patient.send(Probe::get(echo_path(patient)).with("client_id", "doctor").until_end());
  if (was_hurried(seen, usual)) return too_slow();
  if (seen.status == 400) return fail(cause::kUnderscoresDropped, "a request with client_id is " + describe(seen));
  if (!seen.passed) return judge_failure(patient, seen);
  if (values_received(seen, "client_id").empty()) return fail(cause::kUnderscoresDropped, "client_id did not arrive");
  return pass("client_id arrived");
}

Verdict check_repeats(const Patient& patient, net::Duration usual) {
  const std::vector<std::string> sent = {"b", "c", "a"};
  Probe probe = Probe::get(echo_path(patient));
  for (const std::string& value : sent) probe.with("X-Repeated", value);
  const Transcript seen = patient.send(probe.until_end());
  if (was_hurried(seen, usual)) return too_slow();
  if (!seen.passed) return judge_failure(patient, seen);
  const std::vector<std::string> got = values_received(seen, "x-repeated");
  if (got == sent) return pass("3 lines of one header arrived in order");
  return fail(cause::kRepeatsChanged, std::format("the lines [b] [c] [a] arrived as [{}]", net::joined(got, "] [")));
}

Verdict check_spdy(const Patient& patient, bool http2_behind, net::Duration usual) {
  const Transcript seen =
      patient.send(Probe::spdy(echo_path(patient), "v4.channel.k8s.io").echo(client::spdy_ping(), kRounds));
  if (was_hurried(seen, usual)) return too_slow();
  if (is_redirect(seen)) return judge_failure(patient, seen);
  return seen.passed ? pass("101, then 3 pings there and back") : judge_failed_upgrade(patient, seen, http2_behind);
}

Verdict check_half_close(const Patient& patient, net::Duration usual) {
  const Transcript seen = patient.send(Probe::websocket(echo_path(patient))
                                           .with("Fairlead-Echo-Target", "/farewell")
                                           .end()
                                           .until([](const Transcript& so_far) { return !so_far.body.empty(); }));
  if (seen.passed) return pass("the backend's last message arrived after our FIN");
  if (was_hurried(seen, usual)) return too_slow();
  if (seen.status != 101) return skip("needs a WebSocket");
  if (was_hurried(seen, seen.elapsed - seen.in_last_step)) return too_slow();
  return fail(cause::kHalfClose, seen.timed_out ? "our FIN got no reply" : "closed before the reply to our FIN");
}

Probe echo_call() { return Probe::grpc("/fairlead.Echo/Chat"); }

// One message first, since a proxy that falls back to HTTP/1.1 may hold a stream back, and then nothing is seen.
Verdict check_grpc(const Patient& patient, net::Duration usual) {
  const std::string message = client::grpc_message("ahoy");
  const Transcript unary = patient.send(echo_call().send(message).end().until_end());
  if (was_hurried(unary, usual)) return too_slow();
  const std::string_view version = unary.field("fairlead-echo");
  if (!version.empty() && version != "HTTP/2") {
    return fail(cause::kGrpcAsHttp1, std::format("the call reached the backend as {}", version));
  }
  if (unary.field("grpc-status") != "0" || unary.body != message) return judge_failed_call(patient, unary);
  const Transcript stream = patient.send(echo_call().echo(message, kRounds).end().until_end());
  if (stream.passed && stream.field("grpc-status") == "0") {
    return pass("HTTP/2 to the backend, 3 messages each way in turn, status 0 in the trailers");
  }
  if (!stream.timed_out) return judge_failed_call(patient, stream);
  if (was_hurried(stream, unary.elapsed)) return too_slow();
  return fail(cause::kGrpcStalls, std::format("a unary call works; a stream stalled after {} of 3 replies",
                                              stream.body.size() / message.size()));
}

Probe two_events(const Patient& patient, net::Duration apart) {
  return Probe::get(echo_path(patient))
      .with("Fairlead-Echo-Target", std::format("/watch?count=2&interval={}", apart / std::chrono::milliseconds(1)));
}

Verdict check_upload(const Patient& patient, net::Duration pause, net::Duration usual) {
  // The script starts before the connection is made, so the pause allows for that.
  const Transcript seen =
      patient.send(Probe::post(echo_path(patient)).send("first").pause(pause + usual).send("last").end().until_end());
  if (seen.status == 411) return fail(cause::kUploadBuffered, "an upload of unknown length is " + describe(seen));
  if (seen.timed_out) return too_slow();
  if (!seen.passed) return judge_failure(patient, seen);
  const std::chrono::milliseconds apart(number_received(seen, "body_ms"));
  if (apart >= pause / 2) return pass("the backend saw an upload before its end was sent");
  return fail(cause::kUploadBuffered,
              std::format("two pieces sent {} apart arrived within {} ms", in_seconds(pause), apart.count()));
}

Verdict check_body_cap(const Patient& patient) {
  constexpr size_t kSent = 4 * kMiB;
  const Transcript seen =
      patient.send(Probe::post(echo_path(patient), kSent).send(std::string(kSent, 'x')).end().until_end());
  if (seen.status == 413) return fail(cause::kBodyCap, "a body of 4 MiB is " + describe(seen));
  if (is_throttled(seen)) return judge_failure(patient, seen);
  if (seen.timed_out) return too_slow();
  if (!seen.passed || number_received(seen, "body_bytes") != kSent) {
    return fail(cause::kNoAnswer, "a body of 4 MiB did not arrive whole: " + describe(seen));
  }
  // Most limits act on the announced length, so a larger one is tried without sending it.
  const net::Duration wait = std::min(seen.elapsed + std::chrono::milliseconds(100), patient.time_left() / 2);
  const Transcript large = patient.send(Probe::post(echo_path(patient), 100 * kMiB).send("x").pause(wait));
  if (large.passed) return pass("4 MiB arrived, and a length of 100 MiB was not refused");
  if (large.timed_out && large.status == 0) return too_slow();
  const std::string evidence = "4 MiB arrived; for a length of 100 MiB, " + describe(large);
  return large.status / 100 == 4 && !is_throttled(large) ? fail(cause::kBodyCap, evidence) : skip(evidence);
}

Verdict check_header_cap(const Patient& patient, net::Duration usual) {
  const std::vector<std::string> sent = {std::string(12 * 1024, 'x')};
  const Transcript seen = patient.send(Probe::get(echo_path(patient)).with("X-Large", sent[0]).until_end());
  if (values_received(seen, "x-large") == sent) return pass("a header of 12 KiB arrived");
  if (was_hurried(seen, usual)) return too_slow();
  if (seen.timed_out || is_throttled(seen)) return judge_failure(patient, seen);
  return fail(cause::kHeaderCap, "a header of 12 KiB did not arrive: " + describe(seen));
}

void start_idle_checks(const Patient& patient, Examination& examination) {
  const net::Duration idle = patient.options.idle;
  const std::string message = client::grpc_message("ahoy");
  start_idle_check(patient, examination, "idle-websocket",
                   Probe::websocket(echo_path(patient)).echo("ahoy").pause(idle).echo("ahoy"), 2);
  start_idle_check(patient, examination, "idle-watch", two_events(patient, idle).until_lines(2), 0);
  if (!patient.url.path.empty()) return examination.note("idle-grpc", skip("gRPC clients cannot add a path prefix"));
  start_idle_check(patient, examination, "idle-grpc", echo_call().echo(message).pause(idle).echo(message), 2);
}

}  // namespace

Transcript check_echo(const Patient& patient, Examination& examination) {
  Transcript first;
  std::shared_future<Transcript> websocket;
  if (!examination.obstructed()) {
    websocket = std::async(std::launch::async, [&patient] {
      return patient.send(Probe::websocket(echo_path(patient)).echo("ahoy", kRounds));
    });
    first = patient.send(Probe::get(first_target(patient)).until_end());
  }
  examination.start("redirect", [&patient, websocket] { return judge_redirect(patient, websocket.get()); });
  examination.start("backend", [&patient, first] { return judge_backend(patient, first); });
  if (!first.passed || !is_from_echo(first)) examination.obstruct("the echo backend was not reached");

  const bool http2_behind = first.field("fairlead-echo") == "HTTP/2";
  const net::Duration usual = first.elapsed;
  examination.start("path", [&patient, first] { return judge_path(patient, first); });
  examination.start("websocket", [&patient, websocket, http2_behind] {
    const Transcript& seen = websocket.get();
    return seen.passed ? pass("101, then 3 messages there and back")
                       : judge_failed_upgrade(patient, seen, http2_behind);
  });
  examination.start("spdy", [&patient, http2_behind, usual] { return check_spdy(patient, http2_behind, usual); });
  examination.start("half-close", [&patient, usual] { return check_half_close(patient, usual); });
  for (const bool tls : {false, true}) {
    examination.start(tls ? "grpc-tls" : "grpc-plaintext", [&patient, tls, usual] {
      if (tls != patient.is_tls()) return skip(tls ? "needs an https:// URL" : "needs an http:// URL");
      return patient.url.path.empty() ? check_grpc(patient, usual) : skip("gRPC clients cannot add a path prefix");
    });
  }
  examination.start("underscores", [&patient, usual] { return check_underscores(patient, usual); });
  examination.start("repeated-headers", [&patient, usual] { return check_repeats(patient, usual); });
  examination.start("watch", [&patient] {
    return confirm_slowly([&](net::Duration pause) { return check_watch(patient, two_events(patient, pause), pause); });
  });
  examination.start("upload", [&patient, usual] {
    return confirm_slowly([&](net::Duration pause) { return check_upload(patient, pause, usual); });
  });
  examination.start("body-size", [&patient] { return check_body_cap(patient); });
  examination.start("header-size", [&patient, usual] { return check_header_cap(patient, usual); });
  start_idle_checks(patient, examination);
  return first;
}

}  // namespace fairlead::doctor
