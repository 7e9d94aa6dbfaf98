#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "kube/text.h"
#include "net/address.h"

// The Kubernetes objects that routing reads, cut down to the fields that it uses.
namespace fairlead::kube {

enum class Kind : uint8_t {
  ingress,
  ingress_class,
  service,
  endpoint_slice,
  secret,
  config_map,
  // From here on, they are Packed.
  name_space,
  gateway_class,
  gateway,
  reference_grant,
  backend_tls_policy,
  http_route,
  grpc_route,
  tls_route,
  tcp_route,
};
inline constexpr size_t kKinds = static_cast<size_t>(Kind::tcp_route) + 1;

inline bool is_packed(Kind kind) { return kind >= Kind::name_space; }
inline bool is_route(Kind kind) { return kind >= Kind::http_route; }
inline bool is_namespaced(Kind kind) {
  return kind != Kind::ingress_class && kind != Kind::name_space && kind != Kind::gateway_class;
}

// As a manifest spells it.
std::string_view name_of(Kind kind);

struct Key {
  std::string text() const;  // `namespace/name`, or the name alone if there is no namespace
  auto operator<=>(const Key&) const = default;

  Text ns;
  Text name;
};

struct Origin {
  bool from_cluster() const { return file.empty(); }
  std::string text() const;  // `FILE:LINE`, or `cluster`
  // An object that moves within its file has not changed.
  bool operator==(const Origin& other) const { return file == other.file; }

  Text file;
  uint32_t line = 0;  // where the object begins or, if it has a problem, where that is
};

struct Meta {
  Key key() const { return {ns, name}; }
  bool operator==(const Meta&) const = default;

  Text ns;  // empty for an IngressClass
  Text name;
  [[no_unique_address]] Origin origin;  // so that `created` fits in its padding
  uint32_t created = 0;                 // seconds since 1970; zero if a file does not say
  // Why the object is malformed, naming the field. The rest is then filled in as far as it could be read.
  Text problem;
};

// Annotations and data, sorted by key.
struct Pairs {
  using Pair = std::pair<Text, Text>;
  const Text* find(std::string_view key) const;
  auto begin() const { return entries.begin(); }
  auto end() const { return entries.end(); }
  bool operator==(const Pairs&) const = default;

  std::vector<Pair> entries;
};

struct IngressBackend {
  bool operator==(const IngressBackend&) const = default;

  Text service;  // empty for a `resource` backend
  Text port_name;
  uint16_t port_number = 0;  // if there is no name
};

enum class PathType : uint8_t { exact, prefix, implementation_specific };

struct IngressPath {
  bool operator==(const IngressPath&) const = default;

  Text path;
  IngressBackend backend;
  PathType type = PathType::implementation_specific;  // also if none is written
};

struct IngressRule {
  bool operator==(const IngressRule&) const = default;

  Text host;  // in lower case; empty for all
  std::vector<IngressPath> paths;
};

struct IngressTls {
  bool operator==(const IngressTls&) const = default;

  std::vector<Text> hosts;  // in lower case
  Text secret;
};

struct Ingress : Meta {
  static constexpr Kind kKind = Kind::ingress;
  bool operator==(const Ingress&) const = default;
  // Whether settings of this size come to over 64 MiB, since each path may get its own copy.
  bool is_too_much_for_each_path(size_t bytes) const;

  Text uid;
  // Set if it is `extensions/v1beta1` or `networking.k8s.io/v1beta1`. That form is read in full and is no `problem`.
  Text old_api_version;
  Text class_name;
  Pairs annotations;  // all but those of kubectl and Helm
  std::optional<IngressBackend> default_backend;
  std::vector<IngressRule> rules;
  std::vector<IngressTls> tls;
  Text published;        // the addresses in its status, sorted and joined by commas; a change here is not announced
  uint64_t version = 0;  // its resourceVersion, which the API server counts up; nor is a change here
};

struct IngressClass : Meta {
  static constexpr Kind kKind = Kind::ingress_class;
  bool operator==(const IngressClass&) const = default;

  Text controller;
};

// TCP ports only.
struct Port {
  bool operator==(const Port&) const = default;
  static uint32_t hash_of(std::string_view name) { return static_cast<uint32_t>(std::hash<std::string_view>()(name)); }

  Text name;
  Text app_protocol;
  uint16_t number = 0;
  uint16_t target = 0;       // a Service's `targetPort`, if that is a number
  uint32_t target_hash = 0;  // of a Service's `targetPort` as text; unlike the text, it fits in the padding
};

struct Service : Meta {
  static constexpr Kind kKind = Kind::service;
  bool operator==(const Service&) const = default;

  Text external_name;                      // set only for that type; lower case, with no final dot
  std::optional<net::Address> cluster_ip;  // unset if headless
  std::vector<Port> ports;
  // Joined by commas: the load balancer's addresses and the external IPs; failing those, the external name or the
  // cluster IP. This is what --publish-service publishes.
  Text public_addresses;
  uint64_t uid_hash = 0;  // every replica knows it, and no client does
};

struct Endpoint {
  auto operator<=>(const Endpoint&) const = default;

  net::Address address;  // port zero
  bool ready = true;
};

struct EndpointSlice : Meta {
  static constexpr Kind kKind = Kind::endpoint_slice;
  bool operator==(const EndpointSlice&) const = default;

  Text service;
  std::vector<Port> ports;          // named as the Service's are
  std::vector<Endpoint> endpoints;  // sorted; none if the address type is FQDN
};

struct Secret : Meta {
  static constexpr Kind kKind = Kind::secret;
  bool operator==(const Secret&) const = default;

  Pairs data;  // decoded, `stringData` included
};

struct ConfigMap : Meta {
  static constexpr Kind kKind = Kind::config_map;
  bool operator==(const ConfigMap&) const = default;

  Pairs data;
};

// An object of the Gateway API, or a Namespace. These are deep and mostly empty, so they are kept as kube/schema.h
// packs them.
struct Packed : Meta {
  bool operator==(const Packed&) const = default;

  Kind kind = Kind::name_space;
  uint32_t generation = 0;
  Text spec;  // a Namespace's labels
  // A change in these two is not announced.
  Text status;
  Text version;
};

using Object = std::variant<Ingress, IngressClass, Service, EndpointSlice, Secret, ConfigMap, Packed>;

const Meta& meta_of(const Object& object);
inline Kind kind_of(const Object& object) {
  const auto* packed = std::get_if<Packed>(&object);
  return packed ? packed->kind : static_cast<Kind>(object.index());
}
// Whether its translation tells what is malformed in it.
inline bool tells_own_problem(Kind kind) { return kind == Kind::ingress || kind == Kind::gateway || is_route(kind); }

// Something wrong with a source, or with an object in it.
struct Problem {
  std::string text() const { return place + ": " + what; }
  auto operator<=>(const Problem&) const = default;

  std::string place;  // `FILE:LINE`, `FILE` or `cluster`
  std::string what;
};

// Of a malformed object.
Problem problem_of(Kind kind, const Meta& object);

}  // namespace fairlead::kube
