#include "gateway_api/backend_tls.h"

#include <format>

#include "gateway_api/grants.h"

namespace fairlead::gateway_api {
namespace {

// Throws, saying why it cannot be used.
std::string_view authorities_in(const Node& reference, const kube::Packed& policy, Lookup& lookup) {
  const bool in_secret = reference["kind"].text == "Secret";
  const Key key = named_by(reference, in_secret ? Kind::secret : Kind::config_map, "InvalidKind", policy);
  if (key.ns != policy.ns) throw std::runtime_error(key.text() + " is not in the policy's own namespace");
  const Text* pem = (in_secret ? lookup.secret(key.text()).data : lookup.config_map(key.text()).data).find("ca.crt");
  if (!pem) throw std::runtime_error(key.text() + " has no ca.crt");
  net::parse_certificates(*pem);
  return *pem;
}

std::shared_ptr<const net::TlsTrust> read_trust(const Node& validation, const kube::Packed& object, Lookup& lookup,
                                                TlsPolicy& policy) {
  const std::vector<Node>& references = validation["caCertificateRefs"].children;
  const std::string& well_known = validation["wellKnownCACertificates"].text;
  if (references.empty() && well_known == "System") return lookup.resources().system_trust();
  if (references.empty() || !well_known.empty()) {
    policy.refused.note({"Invalid", "it needs either caCertificateRefs, or wellKnownCACertificates: System"});
    return nullptr;
  }
  std::string bundle;
  for (const Node& reference : references) {
    try {
      bundle.append(authorities_in(reference, object, lookup)) += '\n';
    } catch (const Invalid& error) {
      policy.unresolved.note(error.flaw());
    } catch (const std::exception& error) {
      policy.unresolved.note({"InvalidCACertificateRef", error.what()});
    }
  }
  if (!bundle.empty()) return lookup.resources().trust_in(bundle);
  policy.refused.note({"NoValidCACertificate", policy.unresolved.message});
  return nullptr;
}

TlsPolicy read_policy(const kube::Packed& object, ingress::Resources& resources) {
  TlsPolicy policy{{object.created, object.key()}, object.generation};
  const Node spec = kube::spec_of(object);
  for (const Node& target : spec["targetRefs"].children) {
    if (!target["group"].text.empty() || (target["kind"].text != "Service" && !target["kind"].is_null())) continue;
    policy.targets.push_back({{object.ns, Text(target["name"].text)}, Text(target["sectionName"].text)});
  }
  const Node& validation = spec["validation"];
  if (!object.problem.empty()) policy.refused = {"Invalid", object.problem.str()};
  if (!validation["subjectAltNames"].is_null()) policy.refused.note({"Invalid", "subjectAltNames is not supported"});
  Lookup lookup(resources, object.ns);
  auto trust = read_trust(validation, object, lookup, policy);
  if (!policy.refused)
    policy.tls = std::make_shared<net::TlsClient>(net::TlsClient{std::move(trust), validation["hostname"].text});
  policy.waits = lookup.pending() > 0;
  policy.dependencies = lookup.take_dependencies();
  return policy;
}

}  // namespace

void TlsPolicies::refresh(const Key& key, std::set<Key>& services) {
  if (const auto old = policies_.extract(key)) {
    ingress::release(resources_.store, old.mapped().dependencies);
    for (const TlsPolicy::Target& target : old.mapped().targets) {
      by_service_.erase({target.service, key});
      services.insert(target.service);
    }
  }
  const kube::Packed* object = resources_.store.packed(Kind::backend_tls_policy, key);
  if (!object) return;
  for (const TlsPolicy::Target& target :
       policies_.emplace(key, read_policy(*object, resources_)).first->second.targets) {
    by_service_.emplace(target.service, key);
    services.insert(target.service);
  }
}

std::vector<const TlsPolicy*> TlsPolicies::on(const Key& service) const {
  std::vector<const TlsPolicy*> found;
  for (auto at = by_service_.lower_bound({service, {}}); at != by_service_.end() && at->first == service; ++at)
    found.push_back(&policies_.at(at->second));
  return found;
}

const TlsPolicy* TlsPolicies::oldest_for(const Key& service, const Text& port_name) const {
  const TlsPolicy* oldest = nullptr;
  const auto is_it = [&](const TlsPolicy::Target& each) {
    return each.service == service && each.port_name == port_name;
  };
  for (const TlsPolicy* policy : on(service)) {
    if (std::ranges::any_of(policy->targets, is_it) && (!oldest || policy->seniority < oldest->seniority))
      oldest = policy;
  }
  return oldest;
}

const TlsPolicy* TlsPolicies::in_force(const Key& service, const Text& port_name) const {
  const TlsPolicy* for_port = oldest_for(service, port_name);
  return for_port ? for_port : oldest_for(service, {});
}

Flaw TlsPolicies::refusal_of(const TlsPolicy& policy) const {
  Flaw flaw = policy.refused;
  for (const auto& [key, port_name] : policy.targets) {
    if (const TlsPolicy* oldest = oldest_for(key, port_name); oldest && oldest != &policy) {
      flaw.note({"Conflicted", std::format("{} has the same target, and comes first", oldest->seniority.key.text())});
    }
    const auto* service = resources_.store.find<kube::Service>(key.ns, key.name);
    if (!service || (!port_name.empty() && !std::ranges::contains(service->ports, port_name, &kube::Port::name))) {
      flaw.note({"TargetNotFound", std::format("Service {} {}", key.text(),
                                               service ? "has no port " + port_name.str() : "is not found")});
    }
  }
  return flaw;
}

}  // namespace fairlead::gateway_api
