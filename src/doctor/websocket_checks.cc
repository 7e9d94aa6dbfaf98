// With a real WebSocket server as the backend, which is sent a handshake and no data.

#include <format>

#include "doctor/causes.h"
#include "doctor/checks.h"
#include "doctor/judging.h"
#include "http/escapes.h"

namespace fairlead::doctor {
namespace {

constexpr std::string_view kTunnelProtocol = "fairlead.tunnel.v1";

bool is_from_tunnel(const Transcript& seen) { return seen.field("fairlead-tunnel") == "1"; }

void examine_handshake(const Patient& patient, Examination& examination, Probe probe, const Transcript& seen,
                       std::string_view endpoint) {
  examination.settle("redirect", [&] { return judge_redirect(patient, seen); });
  examination.settle("websocket", [&] {
    return seen.passed ? pass(std::format("101 from {}", endpoint)) : judge_failed_upgrade(patient, seen, false);
  });
  if (!seen.passed) examination.obstruct("needs an open WebSocket");
  start_idle_check(patient, examination, "idle-websocket", probe.pause(patient.options.idle), 0);
}

Probe tunnel_to(const Patient& patient, const std::string& target) {
  return Probe::websocket(patient.url.path + "/.fairlead/tunnel?target=" + http::escape_component(target))
      .with("Sec-WebSocket-Protocol", std::string(kTunnelProtocol));
}

// After the server's hello come our hello, end and close, without which it would hold the target for a resume.
Verdict open_and_close_tunnel(const Patient& patient) {
  const Transcript seen = patient.send(tunnel_to(patient, patient.options.target)
                                           .until([](const Transcript& so_far) { return !so_far.body.empty(); })
                                           .send('\x03' + std::string(8, '\0'))
                                           .send("\x02")
                                           .send("\x04")
                                           .until_end());
  if (seen.status == 101 && seen.field("sec-websocket-protocol") != kTunnelProtocol) {
    return fail(cause::kTunnelBroken, std::format("answered 101 without the protocol {}", kTunnelProtocol));
  }
  if (seen.passed) return pass("101 from Fairlead's tunnel, then messages both ways");
  if (seen.status == 101 || !is_from_tunnel(seen)) return judge_failed_upgrade(patient, seen, false);
  return fail(is_denial(seen) ? cause::kCredentials : cause::kTunnelRefused, describe(seen));
}

// `seen` answers a handshake with no target. The endpoint misses a token (401), and then the target (400), only once
// it has found the handshake whole.
Verdict check_tunnel(const Patient& patient, const Transcript& seen) {
  if (seen.status == 426 && !seen.body.contains("Sec-WebSocket-")) {
    return fail(cause::kUpgradeDropped, describe(seen));
  }
  if (seen.status != (patient.token.empty() ? 401 : 400)) return fail(cause::kTunnelRefused, describe(seen));
  if (!patient.token.empty() && !patient.options.target.empty()) return open_and_close_tunnel(patient);
  return pass("the upgrade arrives at Fairlead's tunnel; with --token-file and --target, one is opened");
}

}  // namespace

Transcript check_websocket(const Patient& patient, Examination& examination) {
  const Probe probe = Probe::websocket(patient.path_and_query);
  Transcript seen = examination.obstructed() ? Transcript() : patient.send(probe);
  examine_handshake(patient, examination, probe, seen, "the server, with the right Sec-WebSocket-Accept");
  return seen;
}

Transcript check_ssh(const Patient& patient, Examination& examination) {
  Transcript own = examination.obstructed() ? Transcript() : patient.send(tunnel_to(patient, ""));
  if (!is_from_tunnel(own)) {
    const std::string& target = patient.options.target;
    const Probe probe = Probe::websocket(patient.url.path + "/kubernetes-pod-ssh-proxy?cluster_name=" +
                                         (target.empty() ? "fairlead-doctor" : http::escape_component(target)));
    Transcript skypilots = own.status == 0 ? own : patient.send(probe);
    if (!is_from_tunnel(skypilots)) {
      examine_handshake(patient, examination, probe, skypilots, "SkyPilot's path");
      return skypilots;
    }
  }
  examination.settle("redirect", [&] { return judge_redirect(patient, own); });
  examination.settle("websocket", [&] {
    if (is_from_tunnel(own)) return check_tunnel(patient, own);
    return fail(cause::kTunnelPathLost,
                "Fairlead answers on SkyPilot's path, but /.fairlead/tunnel is " + describe(own));
  });
  examination.note("idle-websocket", skip("Fairlead's tunnels send keep-alives, and resume after a cut"));
  return own;
}

}  // namespace fairlead::doctor
