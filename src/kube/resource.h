#pragma once

#include <array>
#include <string>
#include <string_view>

#include "kube/objects.h"

namespace fairlead::kube {

// Where a kind lives in the API.
struct Resource {
  // Of the collection in one namespace or, if that is empty, in all.
  std::string path(std::string_view ns) const {
    std::string text = group.empty() ? "/api/v1/" : "/apis/" + std::string(group) + "/v1/";
    if (!ns.empty()) text.append("namespaces/").append(ns).append("/");
    return text.append(plural);
  }
  std::string path(const Key& key) const { return path(key.ns) + '/' + key.name.str(); }

  std::string_view group;
  std::string_view plural;
};

inline constexpr std::string_view kGatewayGroup = "gateway.networking.k8s.io";

inline const Resource& resource_of(Kind kind) {
  static constexpr std::array<Resource, kKinds> kResources{{{"networking.k8s.io", "ingresses"},
                                                            {"networking.k8s.io", "ingressclasses"},
                                                            {"", "services"},
                                                            {"discovery.k8s.io", "endpointslices"},
                                                            {"", "secrets"},
                                                            {"", "configmaps"},
                                                            {"", "namespaces"},
                                                            {kGatewayGroup, "gatewayclasses"},
                                                            {kGatewayGroup, "gateways"},
                                                            {kGatewayGroup, "referencegrants"},
                                                            {kGatewayGroup, "backendtlspolicies"},
                                                            {kGatewayGroup, "httproutes"},
                                                            {kGatewayGroup, "grpcroutes"},
                                                            {kGatewayGroup, "tlsroutes"},
                                                            {kGatewayGroup, "tcproutes"}}};
  return kResources.at(static_cast<size_t>(kind));
}

// Whether an object could have this name. One that could not must never go into a URL: tenants write them.
inline bool is_object_name(std::string_view name) {
  return !name.empty() && name.size() <= 253 && name.front() != '.' &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") == std::string_view::npos;
}

}  // namespace fairlead::kube
