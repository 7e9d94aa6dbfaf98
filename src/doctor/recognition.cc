#include "doctor/recognition.h"

#include "doctor/judging.h"

namespace fairlead::doctor {

Transcript fetch_error_page(const Patient& patient) {
  return patient.send(Probe::get(patient.url.path + "/fairlead-doctor").with("Content-Length", "none").until_end());
}

// Marks that only a proxy leaves come first, since a Server header may be the backend's.
Recognition recognise(const Transcript& answer, const Transcript& error_page, std::string_view subject) {
  const std::string echoed = is_from_echo(answer) ? net::to_lower(answer.body) : "";
  const auto sent_on = [&](const std::string& name) { return echoed.contains("[\"" + name + "\","); };
  const auto page_has = [&](std::string_view text) { return error_page.body.contains(text); };

  if (subject == "Kubernetes Ingress Controller Fake Certificate")
    return {Proxy::ingress_nginx, "its default certificate"};
  if (subject == "TRAEFIK DEFAULT CERT") return {Proxy::traefik, "its default certificate"};
  // The echo backend has the same page, but no request id.
  if (page_has("fairlead: ") && !error_page.field("x-request-id").empty()) return {Proxy::fairlead, "its error page"};
  if (page_has("Your browser sent an invalid request.")) return {Proxy::haproxy, "its error page"};
  if (sent_on("x-scheme") && sent_on("x-forwarded-scheme") && page_has("<center>nginx")) {
    return {Proxy::ingress_nginx, "nginx's error page, and the X-Scheme and X-Forwarded-Scheme that it adds"};
  }
  if (page_has("<center>nginx") || page_has("<center>openresty")) {
    return {Proxy::nginx, "its error page", echoed.empty()};
  }
  if (sent_on("x-forwarded-server") && sent_on("x-real-ip")) {
    return {Proxy::traefik, "the X-Forwarded-Server and X-Real-Ip that it adds"};
  }
  if (answer.field("via").contains("Caddy")) return {Proxy::caddy, "its Via header"};
  if (!answer.field("x-envoy-upstream-service-time").empty()) return {Proxy::envoy, "its x-envoy header"};
  for (const Transcript* seen : {&error_page, &answer}) {
    const std::string server = net::to_lower(seen->field("server"));
    if (server.contains("envoy")) return {Proxy::envoy, "its Server header"};
    if (server == "caddy") return {Proxy::caddy, "its Server header"};
    if (seen == &error_page && server.starts_with("nginx")) return {Proxy::nginx, "its Server header", echoed.empty()};
  }
  if (is_traefik_500(answer)) return {Proxy::traefik, "the form of its 500"};
  return {};
}

}  // namespace fairlead::doctor
