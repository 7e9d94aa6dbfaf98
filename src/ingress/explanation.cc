#include "ingress/explanation.h"

#include <format>
#include <stdexcept>

#include "ingress/values.h"
#include "net/joined.h"

namespace fairlead::ingress {
namespace {

int64_t seconds_in(net::Duration duration) {
  return std::chrono::duration_cast<std::chrono::seconds>(duration).count();
}

std::string describe(const client::Backend& backend) {
  const char* protocol = backend.hint == client::Protocol::http2 ? "HTTP/2" : "HTTP/1.1";
  if (backend.tls && backend.hint == client::Protocol::negotiated) protocol = "HTTP/1.1 or HTTP/2";
  if (!backend.tls) return std::format("{} ({})", backend.authority, protocol);
  return std::format("{} ({} over {} TLS)", backend.authority, protocol,
                     backend.tls->trust ? "verified" : "unverified");
}

void add_backend(const client::Backend* backend, Explanation& explanation) {
  explanation.works = backend != nullptr;
  if (!backend || !backend->has_endpoints()) {
    explanation.answer = backend ? "503: the Service has no ready endpoints" : "503: the route has no usable Service";
  }
  if (!backend) return;
  explanation.backend = describe(*backend);
  for (const net::Address& address : backend->addresses) explanation.endpoints.push_back(address.text());
  if (!backend->dns_name.empty())
    explanation.endpoints.push_back(std::format("{}:{}", backend->dns_name, backend->port));
}

std::vector<std::string> rules_of(const policy::Policy& policy, const policy::Facts& facts) {
  std::vector<std::string> rules;
  const auto add = [&rules](std::string rule) { rules.push_back(std::move(rule)); };
  if (const auto& rule = policy.client_certificate) {
    add(rule->demand == policy::ClientCertificate::Demand::required ? "client certificate required"
                                                                    : "client certificate optional");
  }
  if (policy.cors) add(std::format("CORS for {}", net::joined(policy.cors->origins, ", ")));
  if (const auto& limits = policy.limits) {
    if (limits->per_second) add(std::format("rate limit of {} requests a second", limits->per_second));
    if (limits->per_minute) add(std::format("rate limit of {} requests a minute", limits->per_minute));
    if (limits->concurrent) add(std::format("limit of {} requests at once", limits->concurrent));
  }
  if (!policy.denied.empty()) add(std::format("deny list (address ranges: {})", policy.denied.size()));
  if (policy.allowed) add(std::format("allow list (address ranges: {})", policy.allowed->size()));
  if (policy.basic_auth) add(std::format("basic auth (users: {})", policy.basic_auth->hashes->size()));
  if (const auto& auth = policy.external_auth) {
    const std::string target = auth->target.expand(facts);
    add(std::format("external auth by {}{}", auth->authority.expand(facts), target.substr(0, target.find('?'))));
  }
  if (policy.satisfy_any) add("any one of the allow list and the authentications is enough");
  if (policy.backend_host) add("Host becomes " + policy.backend_host->expand(facts));
  if (const auto& canary = policy.canary) {
    add(std::format("canary {} by {}{}weight {}/{}", canary->backend->authority,
                    canary->header.empty() ? "" : "header " + canary->header + ", ",
                    canary->cookie.empty() ? "" : "cookie " + canary->cookie + ", ", canary->weight,
                    canary->weight_total));
  }
  for (const policy::FieldEdit& edit : policy.request_edits) add("request header " + edit.name + " changed");
  for (const policy::FieldEdit& edit : policy.response_edits) add("response header " + edit.name + " changed");
  for (const policy::Mirror& mirror : policy.mirrors)
    add(std::format("{}/{} mirrored to {}", mirror.numerator, mirror.denominator, mirror.backend->authority));
  if (policy.deadline.count()) add(std::format("time-out of {} ms", policy.deadline / std::chrono::milliseconds(1)));
  if (policy.affinity) add("affinity by cookie " + policy.affinity->cookie);
  if (policy.hash_by) add("pod chosen by a hash of " + policy.hash_by->text());
  if (policy.max_body) add(std::format("body of at most {} bytes", policy.max_body));
  if (policy.read_timeout.count())
    add(std::format("read time-out of {} s, not for streams", seconds_in(policy.read_timeout)));
  if (policy.send_timeout.count())
    add(std::format("send time-out of {} s, not for streams", seconds_in(policy.send_timeout)));
  if (const auto& pages = policy.error_pages) {
    add(std::format("error pages from {} for {}", pages->backend->authority, net::joined(pages->statuses, ", ")));
  }
  for (const auto& [name, value] : policy.response_fields) {
    const bool varies = std::ranges::any_of(policy.variable_response_fields,
                                            [&wanted = name](const auto& each) { return each.first == wanted; });
    add("response header " + name + (value.empty() && !varies ? " removed" : " set"));
  }
  return rules;
}

// Empty if there is none.
std::string redirect_for(const policy::Policy& policy, const policy::Facts& facts, std::string_view scheme) {
  if (const auto& https = policy.https_redirect; https && !facts.secure) {
    return std::format("{}: redirect to {}s://{}{}{}", https->status, scheme, facts.host(),
                       https->port == 0 ? "" : std::format(":{}", https->port), facts.target);
  }
  const auto& redirect = policy.root_redirect ? policy.root_redirect : policy.redirect;
  return redirect ? std::format("{}: redirect to {}", redirect->status, redirect->location_for(facts)) : "";
}

void follow(const proxy::Route& route, const policy::Facts& facts, std::string_view scheme, Explanation& explanation) {
  const policy::Policy none;
  const policy::Policy& policy = route.policy ? *route.policy : none;
  explanation.route = route.name;
  if (!policy.closed.empty()) {
    explanation.answer = std::format("{}: the route is closed: {}", policy.closed_status, policy.closed);
    return;
  }
  explanation.rules = rules_of(policy, facts);
  const client::Backend* backend =
      (facts.secure && policy.secure_backend ? policy.secure_backend : route.backend).get();
  if (policy.fallback && (!backend || !backend->has_endpoints())) backend = policy.fallback.get();
  add_backend(backend, explanation);
  if (std::string redirect = redirect_for(policy, facts, scheme); !redirect.empty()) {
    explanation.answer = std::move(redirect);
    explanation.works = true;
  }
}

}  // namespace

Explanation explain(const proxy::RouteTable& table, const std::string& url) {
  const bool websocket = url.starts_with("ws://") || url.starts_with("wss://");
  const std::string as_http = websocket ? "http" + url.substr(2) : url;
  values::Url parts;
  try {
    parts = values::url(as_http);
  } catch (const std::invalid_argument& error) {
    values::refuse(std::format("--url: {}", error.what()));
  }
  http::Head request;
  request.method = "GET";
  request.authority = parts.authority;
  request.target = parts.target;
  policy::Facts facts{
      .request = &request, .authority = request.authority, .target = request.target, .secure = parts.secure};

  Explanation explanation{url};
  using Transport = server::Caller::Transport;
  server::Caller caller{.address = {}, .transport = parts.secure ? Transport::tls : Transport::plain};
  const uint16_t port = net::split_host_port(parts.authority).value_or(net::HostPort{}).port.value_or(0);
  if (table.ports_to_open().contains(port)) caller.opened_port = port;
  if (const auto relay = parts.secure ? table.greet(facts.host(), caller.opened_port).relay : nullptr) {
    follow(*proxy::pick_share(relay), facts, "", explanation);
    explanation.rules.emplace_back("TLS passthrough");
    explanation.backend = explanation.backend.substr(0, explanation.backend.find(' '));
    return explanation;
  }
  const proxy::RouteTable::Match match = table.route(request, facts, caller);
  if (match.route) {
    explanation.target = request.target;
    follow(*match.route, facts, websocket ? "ws" : "http", explanation);
  } else {
    explanation.answer =
        match.fault ? std::format("{}: {}", match.fault.status, match.fault.what) : "404: no route matches";
  }
  return explanation;
}

}  // namespace fairlead::ingress
