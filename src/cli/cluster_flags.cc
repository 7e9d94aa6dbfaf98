#include "cli/cluster_flags.h"

namespace fairlead::cli {

void add_kubeconfig_flags(Flags& flags, std::string& kubeconfig, std::string& context) {
  flags.value("--kubeconfig", "FILE", kubeconfig, "In place of KUBECONFIG, ~/.kube/config or the pod's account");
  flags.value("--context", "NAME", context, "In place of the kubeconfig's current context");
}

void add_object_flags(Flags& flags, ingress::Options& options) {
  flags.list("-f,--file", "PATH", options.files, "Kubernetes objects in a file or a folder, followed as they change");
  flags.toggle("--cluster", options.cluster, "Kubernetes objects from the cluster, found as kubectl finds it");
  add_kubeconfig_flags(flags, options.kubeconfig, options.context);
  flags.list("--watch-namespace", "NAME", options.namespaces, "Only these namespaces of the cluster");
  flags.value("--ingress-class", "NAME", options.ingress_class, "The class to serve (default fairlead)");
  flags.value("--controller-class", "NAME", options.controller_class, "Also serve IngressClasses with this controller");
  flags.value("--gateway-controller", "NAME", options.gateway_controller, "Serve GatewayClasses with this controller");
  flags.toggle("--no-gateway-api", options.no_gateway_api, "Read none of the Gateway API's kinds from the cluster");
  flags.toggle("--watch-ingress-without-class", options.watch_ingress_without_class,
               "Also a cluster's classless Ingresses");
  flags.toggle("--enable-ssl-passthrough", options.enable_ssl_passthrough, "Let ssl-passthrough take effect");
  flags.value("--default-ssl-certificate", "NS/NAME", options.default_ssl_certificate, "The Secret for other names");
  flags.value("--default-backend-service", "NS/NAME", options.default_backend_service, "For what no route matches");
  flags.value("--configmap", "NS/NAME", options.configmap, "ingress-nginx's global settings");
  flags.value("--tcp-services-configmap", "NS/NAME", options.tcp_services_configmap, "TCP ports to forward");
}

}  // namespace fairlead::cli
