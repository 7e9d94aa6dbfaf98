#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace fairlead::api_proxy {

// What a path of the API names.
struct ApiPath {
  // Unset for discovery and all else that is not a resource.
  static std::optional<ApiPath> parse(std::string_view path);
  static std::string root_of(std::string_view api_version);

  std::string collection_in(std::string_view scope) const;
  std::string object() const;
  // Equal for the paths that lead to the same stored objects.
  std::string family() const;
  // Whether it leads on to a pod, a Service or a node, and so changes no object.
  bool is_connection() const;

  std::string api_version;  // `v1` or `apps/v1`
  std::string ns{};
  std::string resource{};
  std::string name{};
  std::string subresource{};
  bool regular = true;  // false for spellings that only the API server should interpret
};

}  // namespace fairlead::api_proxy
