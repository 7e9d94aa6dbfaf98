#pragma once

#include "doctor/patient.h"

// What an answer means, where that is the same for every backend.
namespace fairlead::doctor {

std::string in_seconds(net::Duration time);
// As evidence: the status with what the answer says of itself, or what happened in its place.
std::string describe(const Transcript& seen);

bool is_redirect(const Transcript& seen);
bool is_denial(const Transcript& seen);
bool is_throttled(const Transcript& seen);
// The proxy's own answer that it could not get the backend's.
bool is_gateway_error(const Transcript& seen);
bool is_from_echo(const Transcript& seen);
// Traefik's answer when it could connect to a backend, but not verify it or read its answer.
bool is_traefik_500(const Transcript& seen);

// An answer that was not the one hoped for, when nothing more particular is known.
Verdict judge_failure(const Patient& patient, const Transcript& seen);
// Whether a WebSocket client gets past the answer to its handshake.
Verdict judge_redirect(const Patient& patient, const Transcript& handshake);
// An upgrade that did not pass. `http2_behind`: other requests reach the backend, and may do so over HTTP/2.
Verdict judge_failed_upgrade(const Patient& patient, const Transcript& seen, bool http2_behind);
// A gRPC call that did not end as it should.
Verdict judge_failed_call(const Patient& patient, const Transcript& seen);

// Timing is the only sign of buffering, so a suspicion from a short pause must hold with a long one.
Verdict confirm_slowly(const std::function<Verdict(net::Duration pause)>& attempt);
// `watch` gets a line at once, and ends after `length`.
Verdict check_watch(const Patient& patient, Probe watch, net::Duration length);
Verdict too_slow();
// Whether the deadline came too soon to call it a stall, where an answer takes up to `usual`.
bool was_hurried(const Transcript& seen, net::Duration usual);

// With --idle, starts a check that `probe` passes. It takes `opening_steps` to get to its silence.
void start_idle_check(const Patient& patient, Examination& examination, std::string_view check, const Probe& probe,
                      size_t opening_steps);

}  // namespace fairlead::doctor
