// With an API server as the backend. The upgrades are port-forward's: until a stream is opened inside one, it does
// nothing to the pod, where an exec would run a command.

#include <format>

#include "doctor/causes.h"
#include "doctor/checks.h"
#include "doctor/judging.h"
#include "http/escapes.h"
#include "kube/node.h"

namespace fairlead::doctor {
namespace {

struct Pod {
  std::string space = "default";
  std::string name;
};

bool is_from_api_server(const Transcript& seen) { return !seen.field("audit-id").empty(); }
std::string version_in(const Transcript& seen) { return kube::parse_json(seen.body)["gitVersion"].text; }

std::string pods_path(const Patient& patient, const Pod& pod) {
  return std::format("{}/api/v1/namespaces/{}/pods", patient.url.path, http::escape_component(pod.space));
}

Verdict judge_api_server(const Patient& patient, const Transcript& seen) {
  if (const std::string version = version_in(seen); !version.empty()) return pass("Kubernetes " + version + " answers");
  if (is_from_api_server(seen) && seen.status != 401) return pass("an API server answers");
  return judge_failure(patient, seen);
}

// Anyone may read /version, so this needs no token.
Verdict check_api_path(const Patient& patient, const Transcript& version) {
  const std::string& prefix = patient.url.path;
  if (version_in(version).empty()) {
    if (!version.passed && version.status != 403 && version.status != 404) return judge_failure(patient, version);
    const std::string evidence = std::format("{}/version is {}", prefix, describe(version));
    if (version.body.contains(R"(path \"/version\")")) return pass(evidence);
    // With the prefix, the path is one that the server does not have, and a 403 names it.
    const bool names_another = version.body.contains(R"(path \")") && !version.body.contains(prefix + "/version");
    return fail(prefix.empty() || version.passed || names_another ? cause::kPathChanged : cause::kPrefixKept, evidence);
  }
  if (!prefix.empty() && !version_in(patient.send(Probe::get(prefix + prefix + "/version").until_end())).empty()) {
    return fail(cause::kPrefixTwice, std::format("{0}{0}/version arrived as /version", prefix));
  }
  return pass(prefix + "/version arrived as /version");
}

// Fills in the name of a running pod, or leaves it empty.
Verdict find_pod(const Patient& patient, Pod& pod) {
  const std::string named = pod.name.empty() ? "" : ",metadata.name=" + pod.name;
  const std::string query = "?limit=1&fieldSelector=" + http::escape_component("status.phase=Running" + named);
  const Transcript seen = patient.send(Probe::get(pods_path(patient, pod) + query).until_end());
  const kube::Node list = kube::parse_json(seen.body);
  pod.name = list["items"].children.empty() ? "" : list["items"].children[0]["metadata"]["name"].text;
  if (!pod.name.empty()) return pass(std::format("{}/{} is running", pod.space, pod.name));
  if (list["kind"].text != "PodList") return judge_failure(patient, seen);
  return skip(std::format("no such pod is running in {}; name one with --target NAMESPACE/POD", pod.space));
}

Verdict check_port_forward(const Patient& patient, const Pod& pod, bool websocket) {
  const std::string name = pod.name.empty() ? "fairlead-doctor" : http::escape_component(pod.name);
  const std::string path = std::format("{}/{}/portforward", pods_path(patient, pod), name);
  const char* protocol = websocket ? "SPDY/3.1+portforward.k8s.io" : "portforward.k8s.io";
  const Transcript seen = patient.send(websocket ? Probe::websocket(path).with("Sec-WebSocket-Protocol", protocol)
                                                 : Probe::spdy(path, protocol).echo(client::spdy_ping()));
  if (seen.passed && seen.field(websocket ? "sec-websocket-protocol" : "x-stream-protocol-version") != protocol) {
    return fail(cause::kTunnelBroken, std::format("answered 101 without the protocol {}", protocol));
  }
  if (seen.passed) return pass(std::format("101 for {}{}", protocol, websocket ? "" : ", then a ping there and back"));
  // The API server looks at the caller and the pod before it looks for Upgrade.
  if (pod.name.empty() && is_from_api_server(seen) && seen.status != 400) {
    return skip("the request arrives, but only a running pod shows whether Upgrade does");
  }
  if (is_redirect(seen)) return judge_failure(patient, seen);
  return judge_failed_upgrade(patient, seen, !is_from_api_server(seen));
}

// It begins with an event for the pod as it is.
Probe pod_watch(const Patient& patient, const Pod& pod, std::chrono::seconds length) {
  return Probe::get(std::format("{}?watch=true&resourceVersion=0&timeoutSeconds={}&fieldSelector={}",
                                pods_path(patient, pod), length.count(),
                                http::escape_component("metadata.name=" + pod.name)));
}

}  // namespace

Transcript check_kubectl(const Patient& patient, Examination& examination) {
  Transcript version;
  if (!examination.obstructed()) version = patient.send(Probe::get(patient.url.path + "/version").until_end());
  examination.start("backend", [&patient, version] { return judge_api_server(patient, version); });
  if (!is_from_api_server(version) && version_in(version).empty()) examination.obstruct("no API server was reached");
  const Verdict path = examination.settle("path", [&] { return check_api_path(patient, version); });
  if (path.result == Result::fail) examination.obstruct("the path is wrong");

  Pod pod{.name = patient.options.target};
  if (const size_t slash = pod.name.find('/'); slash != std::string::npos) {
    pod = {pod.name.substr(0, slash), pod.name.substr(slash + 1)};
  }
  examination.settle("pod", [&] { return find_pod(patient, pod); });
  examination.start("websocket", [&patient, pod] { return check_port_forward(patient, pod, true); });
  examination.start("spdy", [&patient, pod] { return check_port_forward(patient, pod, false); });

  if (pod.name.empty()) examination.obstruct("needs a running pod");
  using std::chrono::seconds;
  examination.start("watch", [&patient, pod] {
    constexpr seconds kLength(1);
    return check_watch(patient, pod_watch(patient, pod, kLength), kLength);
  });
  const seconds outlasting = std::chrono::ceil<seconds>(patient.options.idle + patient.options.timeout);
  start_idle_check(patient, examination, "idle-watch",
                   pod_watch(patient, pod, outlasting).until_head().pause(patient.options.idle), 1);
  return version;
}

}  // namespace fairlead::doctor
