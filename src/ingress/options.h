#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace fairlead::ingress {

class Companion;
struct Resources;
using MakeCompanion = std::unique_ptr<Companion> (*)(Resources&);

struct Options {
  std::vector<std::string> files;
  bool cluster = false;
  std::string kubeconfig;
  std::string context;
  std::vector<std::string> namespaces;
  std::string ingress_class = "fairlead";
  std::string controller_class = "fairlead.dev/ingress-controller";
  std::string gateway_controller = "fairlead.dev/gateway-controller";
  bool no_gateway_api = false;
  bool watch_ingress_without_class = false;
  bool enable_ssl_passthrough = false;
  // Each is `namespace/name`, or empty.
  std::string default_ssl_certificate;
  std::string tcp_services_configmap;
  std::string configmap;
  std::string default_backend_service;
  std::string publish_service;
  std::string election_id;  // empty for one named after the class
  std::vector<std::string> publish_status_addresses;
  std::vector<uint16_t> own_ports;    // refused as TCP services
  std::vector<uint16_t> plain_ports;  // these two are among them
  std::vector<uint16_t> tls_ports;
  uint16_t https_port = 0;  // for `use-port-in-redirects`
};

}  // namespace fairlead::ingress
