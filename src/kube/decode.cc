#include "kube/decode.h"

#include <algorithm>
#include <map>

#include "kube/fields.h"
#include "kube/schema.h"
#include "kube/timestamp.h"
#include "net/ascii.h"
#include "net/digest.h"
#include "net/joined.h"
#include "net/number.h"

namespace fairlead::kube {
namespace {

using Entries = std::map<Text, Text>;

Pairs pairs_of(const Entries& entries) { return {{entries.begin(), entries.end()}}; }

class Decoder : Fields {
 public:
  Decoder(const Node& root, Meta& object) : Fields(root, object), root_(root), metadata_(map(root["metadata"])) {}

  void read_metadata(Meta& object, bool namespaced) {
    required(root_, "metadata");
    object.name = text(required(metadata_, "name"));
    const std::string& ns = string(metadata_["namespace"]);
    if (namespaced) object.ns = Text(ns.empty() ? "default" : ns);
    const Node& created = metadata_["creationTimestamp"];
    const auto time = created.is_null() ? 0 : parse_timestamp(created.text);
    if (!time) fail(created, "must be a time such as 2024-05-01T12:00:00Z");
    object.created = static_cast<uint32_t>(std::clamp<int64_t>(time.value_or(0), 0, UINT32_MAX));
  }

  void read(Ingress& ingress) {
    check_fields({"apiVersion", "kind", "metadata", "spec", "status"});
    old_form_ = root_["apiVersion"].text.ends_with("/v1beta1");
    if (old_form_) ingress.old_api_version = text(root_["apiVersion"]);
    ingress.uid = text(metadata_["uid"]);
    ingress.version = net::parse_number<uint64_t>(metadata_["resourceVersion"].text).value_or(0);
    ingress.annotations = read_annotations();
    const std::string_view fallback = old_form_ ? "backend" : "defaultBackend";
    const Node& spec = map(required(root_, "spec"), {"ingressClassName", "rules", "tls", fallback});
    ingress.class_name = text(spec["ingressClassName"]);
    if (!spec[fallback].is_null()) ingress.default_backend = read_backend(spec[fallback]);
    ingress.rules = read_each(spec["rules"], &Decoder::read_rule);
    ingress.tls = read_each(spec["tls"], &Decoder::read_tls);
    if (ingress.rules.empty() && !ingress.default_backend) fail(spec, "has neither rules nor a default backend");
    cut_to_limits(spec, ingress);
    ingress.published = join_addresses(load_balancer_addresses());
  }

  void read(IngressClass& ingress_class) {
    ingress_class.controller = text(required(map(required(root_, "spec")), "controller"));
  }

  void read(Service& service) {
    const Node& spec = map(root_["spec"]);
    if (string(spec["type"]) == "ExternalName") {
      std::string name = net::to_lower(string(required(spec, "externalName")));
      if (name.ends_with('.')) name.pop_back();
      service.external_name = Text(name);
    }
    if (const Node& ip = spec["clusterIP"]; !string(ip).empty() && ip.text != "None")
      service.cluster_ip = read_address(ip);
    service.ports = read_ports(spec["ports"], true);
    service.uid_hash = std::hash<std::string>()(metadata_["uid"].text);
    std::vector<std::string> addresses = load_balancer_addresses();
    for (const Node& ip : list(spec["externalIPs"])) addresses.push_back(string(ip));
    // A LoadBalancer that still waits for its address has none to publish.
    if (addresses.empty() && spec["type"].text != "LoadBalancer") {
      addresses.push_back(service.cluster_ip ? service.cluster_ip->ip_text() : service.external_name.str());
    }
    service.public_addresses = join_addresses(std::move(addresses));
  }

  void read(EndpointSlice& slice) {
    slice.service = text(map(metadata_["labels"])["kubernetes.io/service-name"]);
    if (slice.service.empty() && !slice.origin.from_cluster()) {
      fail(metadata_, "needs the label kubernetes.io/service-name, which names its Service");
    }
    slice.ports = read_ports(root_["ports"], false);
    if (string(root_["addressType"]) == "FQDN") return;
    for (const Node& item : list(root_["endpoints"])) {
      // Kubernetes gives no meaning to the addresses after the first.
      const auto addresses = list(required(map(item), "addresses"));
      const auto address = addresses.empty() ? std::nullopt : read_address(addresses.front());
      if (!address) continue;
      const Node& conditions = map(item["conditions"]);
      slice.endpoints.push_back({*address, flag(conditions["ready"], true)});
    }
    std::ranges::sort(slice.endpoints);
    slice.endpoints.shrink_to_fit();
  }

  void read(Secret& secret) {
    Entries entries;
    for (const Node& entry : map(root_["data"]).children) {
      const auto bytes = net::base64_decode(string(entry));
      if (!bytes) fail(entry, "is not base64; plain text goes under stringData");
      if (bytes) entries[Text(entry.key)] = Text(*bytes);
    }
    secret.data = read_pairs(root_["stringData"], std::move(entries));
  }

  void read(ConfigMap& config_map) {
    check_fields({"apiVersion", "kind", "metadata", "data", "binaryData", "immutable"});
    config_map.data = read_pairs(root_["data"], {});
  }

  void read(Packed& object) {
    if (object.kind == Kind::name_space) {
      object.spec = pack(object.kind, Part::spec, metadata_["labels"], this);
      return;
    }
    map(root_, {"apiVersion", "kind", "metadata", "spec", "status"});
    object.spec = pack(object.kind, Part::spec, required(root_, "spec"), this);
    if (!object.origin.from_cluster()) return;
    object.generation = net::parse_number<uint32_t>(metadata_["generation"].text).value_or(0);
    object.status = pack(object.kind, Part::status, root_["status"]);
    object.version = text(metadata_["resourceVersion"]);
  }

 private:
  // For the kinds in which a misspelt or misplaced field could open a route.
  void check_fields(std::initializer_list<std::string_view> of_root) {
    map(root_, of_root);
    map(metadata_, {"name", "namespace", "annotations", "labels", "uid", "resourceVersion", "generation",
                    "generateName", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
                    "ownerReferences", "finalizers", "managedFields", "selfLink"});
  }

  template <typename T>
  std::vector<T> read_each(const Node& node, T (Decoder::*read_one)(const Node&)) {
    std::vector<T> values;
    values.reserve(node.children.size());
    for (const Node& item : list(node)) values.push_back((this->*read_one)(item));
    return values;
  }

  // One tenant's object must not hold up the changes of all. What is left of it is closed, as it is malformed.
  void cut_to_limits(const Node& spec, Ingress& ingress) {
    constexpr size_t kMostHosts = 5000;
    constexpr size_t kMostTls = 1000;
    if (ingress.rules.size() > kMostHosts) {
      fail(spec["rules"], "has more than 5,000 items; split the Ingress");
      ingress.rules.resize(kMostHosts);
    }
    size_t hosts = 0;
    for (const IngressTls& tls : ingress.tls) hosts += tls.hosts.size();
    if (ingress.tls.size() > kMostTls || hosts > kMostHosts) {
      fail(spec["tls"], "has more than 1,000 items or 5,000 hosts; split the Ingress");
      ingress.tls.clear();
    }
    size_t size = 0;
    for (const auto& [key, value] : ingress.annotations) size += value.view().size();
    if (ingress.is_too_much_for_each_path(size)) {
      fail(metadata_["annotations"], "come to more than 64 MiB when repeated for each path; split the Ingress");
      std::erase_if(ingress.annotations.entries, [](const auto& entry) { return entry.second.view().size() > 512; });
    }
  }

  Pairs read_pairs(const Node& node, Entries entries) {
    for (const Node& entry : map(node).children) entries[Text(entry.key)] = text(entry);
    return pairs_of(entries);
  }

  Pairs read_annotations() {
    Entries entries;
    for (const Node& entry : map(metadata_["annotations"]).children) {
      if (entry.key.starts_with("kubectl.kubernetes.io/") || entry.key.starts_with("meta.helm.sh/")) continue;
      entries[Text(entry.key)] = text(entry);
    }
    return pairs_of(entries);
  }

  Text read_host(const Node& node) {
    const std::string host = net::to_lower(string(node));
    const auto name = std::string_view(host).substr(host.starts_with("*.") && host.size() > 2 ? 2 : 0);
    if (!std::ranges::all_of(name,
                             [](char c) { return net::is_alphanumeric(c) || c == '-' || c == '.' || c == '_'; })) {
      fail(node, "must be a DNS name, or one after `*.`, with no scheme or port");
    }
    return Text(host);
  }

  IngressRule read_rule(const Node& node) {
    const Node& rule = map(node, {"host", "http"});
    return {read_host(rule["host"]), read_each(map(rule["http"], {"paths"})["paths"], &Decoder::read_path)};
  }

  IngressTls read_tls(const Node& node) {
    const Node& tls = map(node, {"hosts", "secretName"});
    return {read_each(tls["hosts"], &Decoder::read_host), text(tls["secretName"])};
  }

  IngressPath read_path(const Node& node) {
    map(node, {"path", "pathType", "backend"});
    IngressPath path{text(node["path"]), read_backend(required(node, "backend"))};
    const std::string& type = string(node["pathType"]);
    if (type == "Exact" || type == "Prefix") {
      path.type = type == "Exact" ? PathType::exact : PathType::prefix;
      required(node, "path");
    } else if (!type.empty() && type != "ImplementationSpecific") {
      fail(node["pathType"], "must be Exact, Prefix or ImplementationSpecific");
    }
    if (!path.path.empty() && !path.path.view().starts_with('/')) fail(node["path"], "must begin with /");
    return path;
  }

  IngressBackend read_backend(const Node& node) {
    if (!node["resource"].is_null()) return {};
    if (old_form_) {
      const Text service = text(required(map(node, {"serviceName", "servicePort", "resource"}), "serviceName"));
      const Node& named = required(node, "servicePort");
      if (std::ranges::all_of(named.text, net::is_digit)) return {service, {}, port(named)};
      return {service, text(named)};
    }
    if (!node["serviceName"].is_null())
      fail(node["serviceName"], "is the v1beta1 form; write service.name and service.port");
    const Node& service = map(required(map(node, {"service", "resource"}), "service"), {"name", "port"});
    const Text name = text(required(service, "name"));
    const Node& named = map(required(service, "port"), {"number", "name"});
    if (string(named["name"]).empty()) return {name, {}, port(required(named, "number"))};
    if (!named["number"].is_null() && named["number"].text != "0") fail(named, "has both a name and a number");
    return {name, text(named["name"])};
  }

  std::vector<Port> read_ports(const Node& node, bool of_service) {
    std::vector<Port> ports;
    ports.reserve(node.children.size());
    for (const Node& item : list(node)) {
      const std::string& protocol = string(map(item)["protocol"]);
      if (protocol == "UDP" || protocol == "SCTP" || (!of_service && item["port"].is_null())) continue;
      const std::string& target = item["targetPort"].text;
      ports.push_back({text(item["name"]), text(item["appProtocol"]), port(required(item, "port")),
                       net::parse_number<uint16_t>(target).value_or(0), target.empty() ? 0 : Port::hash_of(target)});
    }
    return ports;
  }

  std::optional<net::Address> read_address(const Node& node) {
    const auto address = net::Address::parse_ip(string(node));
    if (!address) fail(node, "must be an IP address; for a DNS name, use a Service of type ExternalName");
    return address;
  }

  std::vector<std::string> load_balancer_addresses() const {
    std::vector<std::string> addresses;
    for (const Node& item : root_["status"]["loadBalancer"]["ingress"].children) {
      addresses.push_back(item["ip"].text.empty() ? item["hostname"].text : item["ip"].text);
    }
    return addresses;
  }

  const Node& root_;
  const Node& metadata_;
  bool old_form_ = false;
};

template <typename T>
Object decode_as(Kind kind, const Node& node, const Text& file) {
  T object;
  if constexpr (std::is_same_v<T, Packed>) object.kind = kind;
  object.origin = {file, node.line};
  Decoder decoder(node, object);
  decoder.read_metadata(object, is_namespaced(kind));
  decoder.read(object);
  return object;
}

}  // namespace

Object decode(Kind kind, const Node& node, const Text& file) {
  constexpr std::array kDecoders{decode_as<Ingress>,       decode_as<IngressClass>, decode_as<Service>,
                                 decode_as<EndpointSlice>, decode_as<Secret>,       decode_as<ConfigMap>};
  return (is_packed(kind) ? decode_as<Packed> : kDecoders.at(static_cast<size_t>(kind)))(kind, node, file);
}

Text join_addresses(std::vector<std::string> addresses) {
  std::erase(addresses, "");
  std::ranges::sort(addresses);
  addresses.erase(std::ranges::unique(addresses).begin(), addresses.end());
  return Text(net::joined(addresses, ","));
}

}  // namespace fairlead::kube
