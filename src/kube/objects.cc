#include "kube/objects.h"

#include <algorithm>
#include <array>

namespace fairlead::kube {

std::string_view name_of(Kind kind) {
  constexpr std::array kNames{"Ingress",          "IngressClass", "Service",      "EndpointSlice", "Secret",
                              "ConfigMap",        "Namespace",    "GatewayClass", "Gateway",       "ReferenceGrant",
                              "BackendTLSPolicy", "HTTPRoute",    "GRPCRoute",    "TLSRoute",      "TCPRoute"};
  return kNames.at(static_cast<size_t>(kind));
}

std::string Key::text() const { return ns.empty() ? name.str() : ns.str() + '/' + name.str(); }

std::string Origin::text() const { return from_cluster() ? "cluster" : file.str() + ':' + std::to_string(line); }

const Text* Pairs::find(std::string_view key) const {
  const auto found = std::ranges::lower_bound(entries, key, {}, [](const Pair& pair) { return pair.first.view(); });
  return found != entries.end() && found->first == key ? &found->second : nullptr;
}

bool Ingress::is_too_much_for_each_path(size_t bytes) const {
  size_t paths = 0;
  for (const IngressRule& rule : rules) paths += rule.paths.size() + 1;
  return bytes * paths > 64 * 1024 * 1024;
}

const Meta& meta_of(const Object& object) {
  return *std::visit([](const Meta& meta) { return &meta; }, object);
}

Problem problem_of(Kind kind, const Meta& object) {
  return {object.origin.text(), std::string(name_of(kind)) + ' ' + object.key().text() + ": " + object.problem.str()};
}

}  // namespace fairlead::kube
