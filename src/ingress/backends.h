#pragma once

#include <optional>

#include "ingress/lookup.h"
#include "ingress/settings.h"

namespace fairlead::ingress {

// How an Ingress wants its Services reached.
struct Approach {
  BackendProtocol protocol = BackendProtocol::unstated;
  bool untrusted = false;
  bool is_traefik = false;
  bool by_cluster_ip = false;
  bool prefers_fastest = false;
  std::shared_ptr<const client::Persistence> persistence{};
  std::shared_ptr<const net::TlsClient> tls{};  // what `proxy-ssl-*` say
  bool demands_tls = false;                     // whatever the port says
};

struct Resolved {
  policy::BackendPointer backend{};  // null if it cannot work as written
  std::string remark{};              // why not, or why it has no endpoints
};

// `default/kubernetes`. All that trusts the cluster's CA depends on it.
kube::Key api_server_service();

// `service:port`.
std::string text_of(const kube::IngressBackend& backend);

// With neither a port's name nor its number, the Service's first port.
Resolved resolve_service(Lookup& lookup, const kube::Text& ns, const kube::IngressBackend& wanted,
                         const Approach& approach);

// The server of a URL with a fixed host. Throws std::runtime_error if a tenant may not reach it.
policy::BackendPointer resolve_server(Lookup& lookup, std::string_view authority, bool secure, bool untrusted);

// Throws std::runtime_error if the Secret of `proxy-ssl-secret` cannot be used.
void add_backend_tls(Lookup& lookup, const Settings& settings, Approach& approach);

}  // namespace fairlead::ingress
