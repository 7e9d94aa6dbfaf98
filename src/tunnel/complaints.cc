#include "tunnel/complaints.h"

#include <format>

#include "net/ascii.h"
#include "tunnel/login_file.h"

namespace fairlead::tunnel {
namespace {

constexpr std::string_view kGetPastProxy =
    "give `fairlead login` what it wants with --cookie-file, --header or --basic-auth-file";

std::string explain_tls_failure(const std::string& name, const std::string& detail) {
  if (detail.contains("wrong version number") || detail.contains("packet length too long")) {
    return std::format("{} does not speak TLS; check the port, or log in with http://", name);
  }
  if (!detail.contains("certificate verify failed")) return std::format("TLS with {} failed: {}", name, detail);
  const std::string cause = detail.substr(detail.rfind(": ") + 2);
  const std::string_view fix = cause.contains("mismatch") ? "use a name that the certificate lists"
                               : cause.contains("expired") || cause.contains("not yet")
                                   ? "check this computer's clock, or have it renewed"
                                   : "give its authority to `fairlead login` with --ca FILE";
  return std::format("the certificate of {} is not trusted ({}); {}", name, cause, fix);
}

}  // namespace

std::string explain_no_answer(const kube::Url& server, const stream::Ending& ending) {
  const std::string name = server_name(server);
  if (ending.reason == stream::Reason::tls_failed) return explain_tls_failure(name, ending.detail);
  if (ending.reason == stream::Reason::bad_response) {
    return std::format("{} gave an answer that is not valid ({}); check the URL's scheme and port", name,
                       ending.detail);
  }
  return std::format("cannot reach {} ({}); check the URL, your network and HTTPS_PROXY", name, ending.detail);
}

std::string explain_foreign_answer(const kube::Url& server, const http::Head& answer, std::string_view body) {
  const std::string name = server_name(server);
  const int status = answer.status;
  if (const auto location = answer.find("location"); location && status / 100 == 3) {
    const std::string_view where = location->substr(0, location->find('?'));
    if (server.scheme == "https" &&
        (net::starts_with_nocase(where, "http:") || net::starts_with_nocase(where, "ws:"))) {
      return std::format("{} redirects to {}, which would give up TLS; mend the redirect in the proxy", name, where);
    }
    return std::format("{} redirects to {}; if that is the gateway, log in there, and if it is a login page, {}", name,
                       where, kGetPastProxy);
  }
  if (status == 401 || status == 403) {
    return std::format("a proxy in front of {} refused the request with {}; {}", name, status, kGetPastProxy);
  }
  if (status / 100 == 2 && answer.find("content-type").value_or("").contains("html")) {
    return std::format("{} answered with a web page; if it is a login page, {}", name, kGetPastProxy);
  }
  if (status < 300 || status == 404) {
    return std::format(
        "{} has no tunnel endpoint (it answered {}); check the URL's path, and that the gateway runs with "
        "--tunnels or --target",
        name, status);
  }
  if (status >= 502 && status <= 504) {
    return std::format("a proxy in front of {} cannot reach the gateway ({}); try again", name, status);
  }
  if (body.starts_with("fairlead: ")) return std::string(net::take_until(body, '\n').substr(sizeof "fairlead:"));
  return std::format("{} answered {} {}; check the URL's scheme, and see `fairlead doctor --as ssh {}`", name, status,
                     http::reason_phrase(status), name);
}

}  // namespace fairlead::tunnel
