#include "ingress/globals.h"

#include <format>
#include <stdexcept>

#include "ingress/values.h"

namespace fairlead::ingress {
namespace {

// Puts the ConfigMap's name and place before the subjects.
void locate(const kube::ConfigMap& map, const Findings& own, Findings& findings) {
  const std::string place = map.origin.from_cluster() ? "" : map.origin.file.str() + ": ";
  for (const Finding& finding : own) {
    findings.emplace_back(finding.verdict,
                          std::format("{}ConfigMap {}: {}", place, map.key().text(), finding.subject.view()),
                          finding.detail);
  }
}

void add_response_field(const std::string& name, const std::string& value, Settings& settings, Findings& findings) {
  const bool varies = value.contains('$') && !http::is_framing(name);
  try {
    if (varies) settings.variable_response_fields.emplace_back(name, policy::Template(value));
    settings.response_fields.emplace_back(name, varies ? "" : value);
  } catch (const std::invalid_argument& error) {
    findings.emplace_back(Verdict::unsupported, "add-headers",
                          std::format("{}: {}, so it is sent as written", name, error.what()));
    settings.response_fields.emplace_back(name, value);
  }
}

void read_settings(const kube::ConfigMap& map, Lookup& lookup, Defaults& defaults, Findings& findings) {
  Settings& settings = defaults.settings;
  Findings own;
  read_config_map(map.data, settings, own);
  defaults.from_cluster = map.origin.from_cluster();
  defaults.closes_tcp = std::ranges::any_of(own, [](const Finding& finding) {
    return finding.is_failure() &&
           (finding.subject.view() == "stream-snippet" || finding.subject.view() == "main-snippet");
  });
  try {
    if (!settings.global_fields_map.empty()) {
      for (const auto& [name, value] : fields_in(lookup.config_map(settings.global_fields_map)))
        add_response_field(name, value, settings, own);
    }
  } catch (const std::exception& error) {
    own.emplace_back(Verdict::unsupported, "add-headers", std::format("{}, so it is ignored", error.what()));
  }
  if ((settings.trusts_forwarded || settings.trusts_address) && !settings.proxies) {
    own.emplace_back(Verdict::notice, settings.trusts_forwarded ? "use-forwarded-headers" : "enable-real-ip",
                     "without proxy-real-ip-cidr, any client that can connect can choose its own address");
  }
  locate(map, own, findings);
}

server::Belief belief_of(const Settings& settings) {
  using enum server::Belief::Address;
  server::Belief belief{.other_fields = settings.trusts_forwarded};
  if (settings.expects_proxy_header) {
    belief.address = never;  // a balancer that speaks PROXY passes the client's own fields on
  } else if (!net::equals_nocase(settings.address_field, "X-Forwarded-For")) {
    belief.address = named_field;
    belief.address_field = settings.address_field;
  }
  return belief;
}

void apply(Defaults& defaults, proxy::RouteTable& table) {
  const Settings& settings = defaults.settings;
  if (settings.hsts) {
    defaults.hsts =
        std::format("max-age={}{}{}", settings.hsts_max_age, settings.hsts_subdomains ? "; includeSubDomains" : "",
                    settings.hsts_preload ? "; preload" : "");
  }
  // A bad list has closed the routes, and must not widen the trust.
  const auto proxies =
      settings.proxies.value_or(settings.closed.empty() ? values::ranges("0.0.0.0/0, ::/0") : std::vector<net::Cidr>());
  const bool trusts = settings.trusts_forwarded || settings.trusts_address;
  table.trusted_proxies = trusts ? proxies : std::vector<net::Cidr>();
  table.belief = trusts ? belief_of(settings) : server::Belief();
  table.proxy_protocol_peers = settings.expects_proxy_header ? proxies : std::vector<net::Cidr>();
  table.full_forwarded_for = settings.full_forwarded_for;
  table.tls = settings.tls;
}

// `namespace/service:port[:PROXY][:PROXY]`. Throws std::invalid_argument.
proxy::TcpService parse_tcp_service(std::string_view text, bool untrusted, Lookup& lookup, Resolved& resolved) {
  const std::string_view reference = net::take_until(text, ':');
  const std::string_view port = net::take_until(text, ':');
  if (!reference.contains('/') || port.empty()) values::refuse("write NAMESPACE/SERVICE:PORT[:PROXY][:PROXY]");
  proxy::TcpService service;
  for (bool* speaks_proxy : {&service.expects_proxy_header, &service.sends_proxy_header}) {
    const std::string_view word = net::take_until(text, ':');
    *speaks_proxy = !word.empty() && values::one_of(word, {"PROXY"}) == 0;
  }
  if (!text.empty()) values::refuse("it has more than four parts");
  const kube::Key key = key_of(values::object_name(reference));
  kube::IngressBackend wanted{key.name, {}};
  if (std::ranges::all_of(port, net::is_digit)) {
    wanted.port_number = static_cast<uint16_t>(values::number_within(port, 1, UINT16_MAX));
  } else {
    wanted.port_name = kube::Text(port);
  }
  resolved = resolve_service(lookup, key.ns, wanted, {.protocol = BackendProtocol::http, .untrusted = untrusted});
  auto route = std::make_shared<proxy::Route>();
  route->name = std::format("{}:{}", reference, port);
  route->backend = resolved.backend;
  service.route = std::move(route);
  return service;
}

}  // namespace

void check_options(const Options& options) {
  const std::pair<std::string_view, const std::string&> references[] = {
      {"--default-ssl-certificate", options.default_ssl_certificate},
      {"--tcp-services-configmap", options.tcp_services_configmap},
      {"--configmap", options.configmap},
      {"--default-backend-service", options.default_backend_service},
      {"--publish-service", options.publish_service}};
  for (const auto& [flag, value] : references) {
    std::string_view name = value;
    const std::string_view ns = net::take_until(name, '/');
    if (!value.empty() && (!net::is_host_name(ns) || !net::is_host_name(name))) {
      values::refuse(std::format("{} {}: write it as NAMESPACE/NAME", flag, value));
    }
  }
  for (const std::string& address : options.publish_status_addresses) {
    if (!net::is_host_name(address) && !net::Address::parse_ip(address)) {
      values::refuse(std::format("--publish-status-address {}: it is not an IP address or a host name", address));
    }
  }
  if (!options.publish_service.empty() && !options.publish_status_addresses.empty()) {
    values::refuse("give --publish-service or --publish-status-address, not both");
  }
  if (!options.gateway_controller.contains('/')) values::refuse("--gateway-controller: write it as DOMAIN/NAME");
  if (options.ingress_class.empty()) values::refuse("--ingress-class cannot be empty");
}

void read_defaults(Lookup& lookup, Defaults& defaults, proxy::RouteTable& table, Findings& findings) {
  const std::string& name = lookup.resources().options.configmap;
  Defaults fresh{.version = defaults.version + 1};
  try {
    if (!name.empty()) read_settings(lookup.config_map(name), lookup, fresh, findings);
    fresh.is_read = true;
  } catch (const std::runtime_error& error) {
    if (defaults.is_read) {
      findings.emplace_back(Verdict::unsupported, "--configmap",
                            std::format("{}, so its last content stays in use", error.what()));
      return;
    }
    // A misspelt name, or a missing right to read it, must not drop the access rules in it.
    findings.emplace_back(Verdict::closed, "--configmap", error.what());
    fresh.settings.closed = error.what();
  }
  apply(fresh, table);
  defaults = std::move(fresh);
}

void read_default_certificate(Lookup& lookup, proxy::RouteTable& table, Findings& findings) {
  const std::string& name = lookup.resources().options.default_ssl_certificate;
  try {
    if (!name.empty()) table.default_certificate = lookup.resources().certificate_in(lookup.secret(name));
  } catch (const std::runtime_error& error) {
    if (dynamic_cast<const NotFound*>(&error)) table.default_certificate = nullptr;
    findings.emplace_back(Verdict::broken, "--default-ssl-certificate", error.what());
  }
}

void read_tcp_services(Lookup& lookup, const Defaults& defaults, proxy::RouteTable& table, Findings& findings) {
  const Options& options = lookup.resources().options;
  if (options.tcp_services_configmap.empty()) return;
  const kube::ConfigMap* map = nullptr;
  try {
    map = &lookup.config_map(options.tcp_services_configmap);
  } catch (const std::runtime_error& error) {
    if (dynamic_cast<const NotFound*>(&error)) table.tcp_services.clear();
    findings.emplace_back(Verdict::broken, "--tcp-services-configmap", error.what());
    return;
  }
  table.tcp_services.clear();
  Findings own;
  for (const auto& [key, value] : map->data) {
    try {
      const auto port = static_cast<uint16_t>(values::number_within(key, 1, UINT16_MAX));
      if (std::ranges::contains(options.own_ports, port)) values::refuse("the gateway itself listens on that port");
      if (defaults.closes_tcp) values::refuse("a snippet in --configmap may hold an access rule for it");
      Resolved resolved;
      table.tcp_services[port] =
          parse_tcp_service(values::trimmed(value), map->origin.from_cluster(), lookup, resolved);
      const Verdict otherwise = resolved.backend ? Verdict::notice : Verdict::broken;
      own.emplace_back(resolved.remark.empty() ? Verdict::applied : otherwise, key,
                       resolved.remark.empty() ? value.view() : resolved.remark);
    } catch (const std::invalid_argument& error) {
      own.emplace_back(Verdict::broken, key, error.what());
    }
  }
  locate(*map, own, findings);
}

}  // namespace fairlead::ingress
