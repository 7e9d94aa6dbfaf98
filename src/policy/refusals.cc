#include "policy/refusals.h"

#include "http/escapes.h"
#include "net/ascii.h"

namespace fairlead::policy {
namespace {

using stream::Ending;
using stream::Reason;
using Demand = ClientCertificate::Demand;

constexpr auto kVerdictLifetime = std::chrono::minutes(1);  // the certificate may expire meanwhile

const net::ClientAuthorities::Verdict& verdict_on(const server::Caller& caller, const ClientCertificate& rule) {
  auto& last = caller.last_verdict;
  const net::Time now = net::Loop::current().now();
  if (!last || last->authorities != rule.authorities || last->depth != rule.depth || now > last->valid_until) {
    last = std::make_shared<server::Caller::Judged>(
        server::Caller::Judged{rule.authorities, rule.depth, now + kVerdictLifetime,
                               caller.tls ? rule.authorities->judge(*caller.tls, rule.depth)
                                          : net::ClientAuthorities::Verdict{.error = "the connection has no TLS"}});
  }
  return last->verdict;
}

}  // namespace

std::string Redirect::location_for(const Facts& facts) const {
  const std::string_view target = facts.request->target;
  std::string result = keeps_query ? location.expand_with_query(facts) : location.expand(facts);
  if (adds_target && target != "*") result += target;
  return result;
}

Ending redirect_to(std::string location, int status, const Facts& facts) {
  if (facts.authority.empty() && (location.contains(":///") || location.contains("://:")))
    return {Reason::bad_request, "this route redirects to the request's own host, and it has no Host"};
  // WebSocket libraries refuse to follow a redirect to any other scheme.
  if (http::has_token(facts.request->upgrade, "websocket") &&
      (net::starts_with_nocase(location, "http:") || net::starts_with_nocase(location, "https:"))) {
    location.replace(0, 4, "ws");
  }
  Ending ending{.reason = Reason::redirected, .detail = "this address has moved", .status = status};
  ending.fields.emplace_back("Location", std::move(location));
  return ending;
}

Refusal apply_https_redirect(const Policy& policy, const Facts& facts) {
  if (!policy.https_redirect || facts.secure) return {};
  if (facts.request->grpc) {
    return Ending{Reason::tls_required, "this host requires TLS; connect with TLS credentials to the TLS port"};
  }
  const uint16_t port = policy.https_redirect->port;
  std::string location;
  location.reserve(sizeof "https://:65535" + facts.authority.size() + facts.target.size());
  location.append("https://").append(facts.host());
  if (port != 0 && port != 443) location.append(":").append(std::to_string(port));
  location.append(facts.target == "*" ? "/" : facts.target);
  return redirect_to(std::move(location), policy.https_redirect->status, facts);
}

Refusal apply_redirects(const Policy& policy, const Facts& facts) {
  const auto& redirect = policy.root_redirect ? policy.root_redirect : policy.redirect;
  if (!redirect) return {};
  return redirect_to(redirect->location_for(facts), redirect->status, facts);
}

void erase_certificate_fields(http::Head& request) {
  std::erase_if(request.fields,
                [](const http::Field& field) { return net::starts_with_nocase(field.name, "ssl-client-"); });
}

Refusal apply_client_certificate(const ClientCertificate& rule, const server::Caller& caller, const Facts& facts,
                                 http::Head& request) {
  const auto& verdict = verdict_on(caller, rule);
  const bool verified = verdict.error.empty();
  if (!verified && (rule.demand == Demand::required || (rule.demand == Demand::optional && verdict.presented))) {
    if (caller.tls &&
        (!caller.tls->asked_for_certificate() || !net::equals_nocase(caller.tls->server_name(), facts.host()))) {
      // A browser that shared another host's connection tries again on a new one.
      return Ending{.reason = Reason::certificate_refused,
                    .detail = "this host needs a client certificate; connect again with its name in SNI",
                    .status = 421};
    }
    if (rule.error_page) return redirect_to(rule.error_page->expand(facts), 302, facts);
    return Ending{Reason::certificate_refused, "this host needs a valid client certificate: " + verdict.error};
  }
  if (rule.subject && rule.subject->match(verdict.subject) != Regex::Outcome::yes) {
    return Ending{Reason::forbidden, "the client certificate's subject does not match: " + verdict.subject};
  }

  erase_certificate_fields(request);
  request.add("ssl-client-verify", verified ? "SUCCESS" : verdict.presented ? "FAILED:" + verdict.error : "NONE");
  if (!verdict.presented) return {};
  request.add("ssl-client-subject-dn", verdict.subject);
  request.add("ssl-client-issuer-dn", verdict.issuer);
  if (rule.pass_certificate) request.add("ssl-client-cert", http::escape_component(verdict.pem));
  return {};
}

}  // namespace fairlead::policy
