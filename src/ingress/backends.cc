#include "ingress/backends.h"

#include <format>
#include <stdexcept>

namespace fairlead::ingress {
namespace {

constexpr std::string_view kApiServerName = "kubernetes.default.svc";
constexpr std::string_view kOffLimits = "is loopback or link-local, where an object from a cluster cannot point";

// A Backend before it is shared.
struct Plan {
  std::string_view authority;
  std::vector<net::Address> addresses{};
  std::string_view dns_name{};
  uint16_t port = 0;
  client::Protocol hint = client::Protocol::negotiated;
  bool untrusted = false;
  std::shared_ptr<const net::TlsClient> tls{};
};

policy::BackendPointer share(Pool& pool, const Plan& plan, const Approach& approach) {
  Recipe recipe(plan.authority, plan.dns_name, plan.port, plan.hint, plan.untrusted, plan.tls.get(),
                approach.prefers_fastest, approach.persistence.get());
  for (const net::Address& address : plan.addresses) recipe.add(address);
  return pool.share<client::Backend>(std::move(recipe), [&] {
    auto backend = std::make_shared<client::Backend>();
    backend->authority = std::string(plan.authority);
    backend->addresses = plan.addresses;
    backend->dns_name = std::string(plan.dns_name);
    backend->port = plan.port;
    backend->hint = plan.hint;
    backend->untrusted = plan.untrusted;
    backend->prefers_fastest = approach.prefers_fastest;
    backend->tls = plan.tls;
    backend->persistence = approach.persistence;
    return backend;
  });
}

std::shared_ptr<const net::TlsClient> share(Pool& pool, const net::TlsClient& tls) {
  return pool.share<net::TlsClient>(
      Recipe(tls.trust.get(), tls.server_name, tls.sends_server_name, tls.certificate.get(), tls.depth,
             tls.parameters.tls1_2, tls.parameters.tls1_3, tls.parameters.ciphers),
      [&] { return std::make_shared<net::TlsClient>(tls); });
}

// False if the host is plainly off limits. What other names resolve to is judged when they are dialled.
bool aim(Plan& plan, std::string_view host) {
  if (const auto address = net::Address::parse_ip(host, plan.port)) {
    plan.addresses = {*address};
    return !plan.untrusted || !address->is_host_local();
  }
  plan.dns_name = host;
  if (host.ends_with('.')) host.remove_suffix(1);
  return !plan.untrusted || !net::equals_nocase(host.substr(host.rfind('.') + 1), "localhost");
}

// `NAME.NAMESPACE.svc`, with or without the usual domain.
std::optional<kube::Key> service_named_by(std::string_view host) {
  const std::string_view name = net::take_until(host, '.');
  const std::string_view ns = net::take_until(host, '.');
  if (host != "svc" && host != "svc.cluster.local" && host != "svc.cluster.local.") return std::nullopt;
  return kube::Key{kube::Text(ns), kube::Text(name)};
}

bool is_api_server(const kube::Key& key) { return key == api_server_service(); }

const kube::Port* find_port(const kube::Service& service, const kube::IngressBackend& wanted) {
  const auto first = [&](auto matches) -> const kube::Port* {
    const auto found = std::ranges::find_if(service.ports, matches);
    return found == service.ports.end() ? nullptr : &*found;
  };
  const bool by_name = !wanted.port_name.empty();
  const uint16_t number = wanted.port_number;
  const kube::Port* exact = first(
      [&](const auto& port) { return by_name ? port.name == wanted.port_name : number == 0 || port.number == number; });
  if (exact) return exact;
  // ingress-nginx accepts the target port too, and manifests rely on it.
  return first([&](const auto& port) {
    return by_name ? port.target_hash == kube::Port::hash_of(wanted.port_name) : port.target == number;
  });
}

void add_endpoints(const kube::Store& store, const kube::Service& service, const kube::Port& port, Plan& plan) {
  for (const kube::EndpointSlice* slice : store.slices_of(service.ns, service.name)) {
    const auto own = std::ranges::find(slice->ports, port.name, &kube::Port::name);
    if (own == slice->ports.end() || !slice->problem.empty()) continue;
    plan.untrusted |= slice->origin.from_cluster();
    for (const kube::Endpoint& endpoint : slice->endpoints) {
      if (endpoint.ready) plan.addresses.push_back({endpoint.address.ip, own->number});
    }
  }
  std::ranges::sort(plan.addresses);
  plan.addresses.erase(std::unique(plan.addresses.begin(), plan.addresses.end()), plan.addresses.end());
  // A dual-stack Service lists each pod twice.
  const bool wants_v4 = !service.cluster_ip || service.cluster_ip->is_v4();
  const auto other_family = [wants_v4](const net::Address& address) { return address.is_v4() != wants_v4; };
  if (!std::ranges::all_of(plan.addresses, other_family)) std::erase_if(plan.addresses, other_family);
}

BackendProtocol protocol_for(const kube::Service& service, const kube::Port& port, const Approach& approach) {
  if (approach.protocol != BackendProtocol::unstated) return approach.protocol;
  const std::string stated = net::to_lower(port.app_protocol);
  if (stated == "kubernetes.io/h2c" || stated == "h2c" || stated == "grpc") return BackendProtocol::grpc;
  if (stated == "kubernetes.io/wss" || stated == "https") return BackendProtocol::negotiated_tls;
  if (stated == "grpcs") return BackendProtocol::grpcs;
  const bool looks_secure = port.number == 443 || port.name.view().starts_with("https");
  return looks_secure && (approach.is_traefik || is_api_server(service.key())) ? BackendProtocol::negotiated_tls
                                                                               : BackendProtocol::http;
}

std::shared_ptr<const net::TlsClient> tls_for(Lookup& lookup, const kube::Service& service, const Approach& approach) {
  Resources& resources = lookup.resources();
  net::TlsClient tls = approach.tls ? *approach.tls : net::TlsClient{};
  const bool api_server = is_api_server(service_named_by(service.external_name).value_or(service.key()));
  if (api_server) lookup.depend_on({kube::Kind::service, api_server_service()});
  if (api_server || !service.external_name.empty()) {
    if (!approach.tls) tls.trust = api_server ? resources.cluster_trust() : resources.system_trust();
    if (tls.server_name.empty()) {
      tls.server_name = service.external_name.empty() ? kApiServerName : service.external_name.view();
    }
    tls.sends_server_name = true;
  }
  return share(resources.pool, tls);
}

}  // namespace

kube::Key api_server_service() { return {kube::Text("default"), kube::Text("kubernetes")}; }

std::string text_of(const kube::IngressBackend& backend) {
  if (backend.port_name.empty() && backend.port_number == 0) return backend.service.str();
  return backend.service.str() + ":" +
         (backend.port_name.empty() ? std::to_string(backend.port_number) : backend.port_name.str());
}

Resolved resolve_service(Lookup& lookup, const kube::Text& ns, const kube::IngressBackend& wanted,
                         const Approach& approach) {
  if (wanted.service.empty()) return {.remark = "only a Service can be a backend"};
  const kube::Key key{ns, wanted.service};
  const auto about = [&](std::string_view what) { return std::format("Service {} {}", key.text(), what); };
  const kube::Service* service = lookup.service(key);
  if (!service) return {.remark = about("is not found")};
  if (!service->problem.empty()) return {.remark = about("is malformed")};

  const bool external = !service->external_name.empty();
  const kube::Port unlisted{.name = {}, .app_protocol = {}, .number = wanted.port_number};
  const kube::Port* port = find_port(*service, wanted);
  if (!port && external && wanted.port_number != 0) port = &unlisted;
  if (!port) return {.remark = about("has no TCP port " + text_of(wanted).substr(text_of(wanted).find(':') + 1))};

  Resources& resources = lookup.resources();
  Plan plan{.authority = external ? service->external_name : service->name,
            .untrusted = approach.untrusted || service->origin.from_cluster()};
  using enum BackendProtocol;
  const BackendProtocol protocol = protocol_for(*service, *port, approach);
  if (protocol == grpc || protocol == grpcs) plan.hint = client::Protocol::http2;
  if (protocol == https) plan.hint = client::Protocol::http1;
  if (protocol == https || protocol == grpcs || protocol == negotiated_tls || approach.demands_tls) {
    plan.tls = tls_for(lookup, *service, approach);
  }
  const Recipe question(service, port, plan.untrusted, plan.hint, plan.tls.get(), approach.by_cluster_ip,
                        approach.prefers_fastest, approach.persistence.get());
  if (auto known = resources.large_backends.find(question, resources.store)) return {std::move(known)};

  if (external) {
    plan.port = port->target != 0 ? port->target : port->number;
    if (!aim(plan, service->external_name)) return {.remark = about(std::format("names a host that {}", kOffLimits))};
  } else {
    if (approach.by_cluster_ip && service->cluster_ip) {
      plan.addresses = {{service->cluster_ip->ip, port->number}};
    } else {
      add_endpoints(resources.store, *service, *port, plan);
    }
    const auto off_limits = [&](const net::Address& address) { return plan.untrusted && address.is_host_local(); };
    if (std::erase_if(plan.addresses, off_limits) > 0 && plan.addresses.empty()) {
      return {.remark = about(std::format("has an address that {}", kOffLimits))};
    }
  }
  Resolved resolved{share(resources.pool, plan, approach)};
  if (!resolved.backend->has_endpoints()) resolved.remark = about("has no ready endpoints");
  resources.large_backends.offer(question, resolved.backend);
  return resolved;
}

policy::BackendPointer resolve_server(Lookup& lookup, std::string_view authority, bool secure, bool untrusted) {
  const net::HostPort parts = net::split_host_port(authority).value_or(net::HostPort{});
  Plan plan{.authority = authority, .port = parts.port.value_or(secure ? 443 : 80), .untrusted = untrusted};
  if (!aim(plan, parts.host)) throw std::runtime_error(std::format("{} {}", parts.host, kOffLimits));
  // A Service that we know needs no cluster DNS, which a gateway outside the cluster does not have.
  if (const auto key = service_named_by(parts.host)) {
    const kube::IngressBackend wanted{key->name, {}, plan.port};
    const auto known = resolve_service(lookup, key->ns, wanted, {.untrusted = untrusted}).backend;
    if (known && !known->addresses.empty()) {
      plan.addresses = known->addresses;
      plan.dns_name = {};
      plan.untrusted = known->untrusted;
    }
  }
  Resources& resources = lookup.resources();
  if (secure) {
    const std::string name(parts.host.substr(0, parts.host.find_last_not_of('.') + 1));
    plan.tls = share(resources.pool, {resources.system_trust(), name});
  }
  return share(resources.pool, plan, {});
}

void add_backend_tls(Lookup& lookup, const Settings& settings, Approach& approach) {
  Resources& resources = lookup.resources();
  const kube::Secret& secret = lookup.secret(settings.backend_secret);
  net::TlsClient tls{.trust = nullptr,
                     .server_name = settings.backend_name,
                     .sends_server_name = settings.sends_backend_name,
                     .depth = settings.backend_depth,
                     .parameters = settings.backend_tls};
  if (settings.verifies_backend) tls.trust = resources.trust_in(entry_of(secret, "ca.crt"));
  if (secret.data.find("tls.key")) tls.certificate = resources.certificate_in(secret);
  approach.tls = share(resources.pool, tls);
}

}  // namespace fairlead::ingress
