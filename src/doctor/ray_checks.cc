// With a Ray head node as the backend. No call starts a session.

#include <format>

#include "doctor/causes.h"
#include "doctor/checks.h"
#include "doctor/judging.h"
#include "net/random.h"

namespace fairlead::doctor {
namespace {

Probe ray_call(const char* method) {
  return Probe::grpc(method).with("client_id", std::format("fairlead-doctor-{:x}", net::random_bits()));
}

// ClusterInfo with the type PING, which is ray.init()'s first call, after a `silence`.
Probe ray_ping(net::Duration silence) {
  return ray_call("/ray.rpc.RayletDriver/ClusterInfo")
      .pause(silence)
      .send(client::grpc_message("\x08\x06"))
      .end()
      .until([](const Transcript& seen) { return seen.field("grpc-status") == "0"; });
}

// Ray answers the resumption of an unknown session with NOT_FOUND, and a call with no client_id with
// FAILED_PRECONDITION. It does both at once, so the request is left open, as a real one is.
Transcript resume_unknown_session(const Patient& patient) {
  return patient.send(ray_call("/ray.rpc.RayletDataStreamer/Datapath").with("reconnecting", "True").until_end());
}

Verdict judge_datapath(const Patient& patient, const Transcript& seen, net::Duration usual) {
  const std::string_view status = seen.field("grpc-status");
  if (status == "5" || status == "9") return pass("Datapath answered while its request was still open");
  if (was_hurried(seen, usual)) return too_slow();
  if (seen.timed_out) return fail(cause::kGrpcStalls, "a unary call works, but Datapath got " + describe(seen));
  return judge_failed_call(patient, seen);
}

Verdict judge_client_id(const Transcript& seen) {
  const std::string_view status = seen.field("grpc-status");
  if (status == "5") return pass("Ray looked up our client_id");
  if (status != "9") return skip("needs an answer from Datapath");
  return fail(cause::kUnderscoresDropped, "Ray answered FAILED_PRECONDITION, as it does without a client_id");
}

}  // namespace

Transcript check_ray(const Patient& patient, Examination& examination) {
  Transcript ping;
  examination.settle(patient.is_tls() ? "grpc-tls" : "grpc-plaintext", [&] {
    ping = patient.send(ray_ping({}));
    return ping.passed ? pass("Ray answered its ping, with status 0 in the trailers")
                       : judge_failed_call(patient, ping);
  });
  if (!ping.passed) examination.obstruct("Ray was not reached");
  Transcript datapath;
  examination.settle("stream",
                     [&] { return judge_datapath(patient, datapath = resume_unknown_session(patient), ping.elapsed); });
  examination.settle("underscores", [&] { return judge_client_id(datapath); });
  start_idle_check(patient, examination, "idle-grpc", ray_ping(patient.options.idle), 0);
  return ping;
}

}  // namespace fairlead::doctor
