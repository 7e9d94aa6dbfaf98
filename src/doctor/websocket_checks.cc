// With a real WebSocket server as the backend, which is sent a handshake and no message.
#include <fmt/format.h>

#include "doctor/causes.h"
#include "doctor/checks.h"
#include "doctor/judging.h"
#include "http/path.h"

namespace fairlead::doctor {
namespace {

bool is_from_tunnel(const Transcript& seen) { return seen.field("fairlead-tunnel") == "1"; }

Verdict judge_handshake(const Patient& patient, const Transcript& seen, std::string_view endpoint) {
  if (seen.passed) return pass(fmt::format("101 from {}", endpoint));
  // Fairlead's endpoint refuses a request that lost its Upgrade before it looks at anything else.
  if (is_from_tunnel(seen) && seen.status >= 400 && seen.status != 426) {
    return pass(fmt::format("the upgrade arrives at {}, which {}", endpoint, describe(seen)));
  }
  return judge_failed_upgrade(patient, seen, false);
}

void start_handshake_checks(const Patient& patient, Examination& examination, Probe probe, const Transcript& seen,
                            std::string_view endpoint) {
  examination.settle("redirect", [&] { return judge_redirect(patient, seen); });
  examination.settle("websocket", [&] { return judge_handshake(patient, seen, endpoint); });
  if (!seen.passed) examination.obstruct("needs an open WebSocket");
  start_idle_check(patient, examination, "idle-websocket", probe.pause(patient.options.idle), 0);
}

}  // namespace

Transcript check_websocket(const Patient& patient, Examination& examination) {
  const Probe probe = Probe::websocket(patient.path_and_query);
  Transcript seen = examination.obstructed() ? Transcript() : patient.send(probe);
  start_handshake_checks(patient, examination, probe, seen, "the server, with the right Sec-WebSocket-Accept");
  return seen;
}

Transcript check_ssh(const Patient& patient, Examination& examination) {
  const std::string name =
      patient.options.target.empty() ? "fairlead-doctor" : http::escape_component(patient.options.target);
  Probe probe = Probe::websocket(patient.url.path + "/.fairlead/tunnel?target=" + name)
                    .with("Sec-WebSocket-Protocol", "fairlead.tunnel.v1");
  Transcript seen = examination.obstructed() ? Transcript() : patient.send(probe);
  if (seen.status != 0 && !is_from_tunnel(seen)) {
    probe = Probe::websocket(patient.url.path + "/kubernetes-pod-ssh-proxy?cluster_name=" + name);
    seen = patient.send(probe);
  }
  start_handshake_checks(patient, examination, probe, seen,
                         is_from_tunnel(seen) ? "Fairlead's tunnel" : "SkyPilot's path");
  return seen;
}

}  // namespace fairlead::doctor
