#include "gateway_api/references.h"

#include <format>

#include "ingress/backends.h"

namespace fairlead::gateway_api {
namespace {

constexpr std::string_view kNotFound = "BackendNotFound";

// Null for an ExternalName that lists no ports.
const kube::Port* port_numbered(const kube::Service& service, uint16_t number) {
  const auto refuse = [&](std::string_view reason, std::string_view why) {
    return Invalid(reason, std::format("Service {} {}", service.key().text(), why));
  };
  // It could name any namespace's Service, and so get round ReferenceGrants.
  if (!service.external_name.empty() && service.origin.from_cluster())
    throw refuse("InvalidKind", "is an ExternalName, which only a file may give");
  const auto port = std::ranges::find(service.ports, number, &kube::Port::number);
  if (port != service.ports.end()) return &*port;
  if (service.external_name.empty()) throw refuse(kNotFound, std::format("has no TCP port {}", number));
  return nullptr;
}

}  // namespace

References::Backend References::resolve(const Node& reference) {
  try {
    const Key key = grants.follow(reference, Kind::service, "InvalidKind", route, lookup);
    const kube::IngressBackend wanted{key.name, {}, static_cast<uint16_t>(number_in(reference["port"]))};
    const kube::Service* service = lookup.service(key);
    if (wanted.port_number == 0)
      throw Invalid(kNotFound, std::format("the reference to Service {} has no port", key.text()));
    const kube::Port* port = service ? port_numbered(*service, wanted.port_number) : nullptr;

    ingress::Approach approach{.untrusted = route.origin.from_cluster()};
    if (route.kind >= Kind::tls_route) {
      approach.protocol = ingress::BackendProtocol::http;
    } else if (const TlsPolicy* policy = service ? policies.in_force(key, port ? port->name : Text()) : nullptr) {
      if (!policy->tls) {
        std::string problem = std::format("BackendTLSPolicy {} cannot be applied", policy->seniority.key.text());
        if (!policy->waits) findings.emplace_back(Verdict::closed, key.text(), problem);
        return {.problem = std::move(problem)};
      }
      approach.tls = policy->tls;
      approach.demands_tls = true;
    }
    const ingress::Resolved resolved = ingress::resolve_service(lookup, key.ns, wanted, approach);
    if (!resolved.backend) throw Invalid(kNotFound, resolved.remark);
    if (!resolved.remark.empty()) findings.emplace_back(Verdict::notice, "backendRefs", resolved.remark);
    return {resolved.backend};
  } catch (const Invalid& error) {
    unresolved.note(error.flaw());
    findings.emplace_back(Verdict::broken, error.reason, error.what());
    return {.problem = error.what()};
  }
}

}  // namespace fairlead::gateway_api
