#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace fairlead::api_proxy {

inline constexpr std::string_view kOwnerPrefix = "/.fairlead/owner/";
inline constexpr std::string_view kOwnerAnnotation = "operator-sdk/primary-resource";
inline constexpr std::string_view kOwnerTypeAnnotation = "operator-sdk/primary-resource-type";
inline constexpr std::string_view kTouchedAnnotation = "fairlead.dev/touched";

struct Owner {
  // Takes base64 of JSON, in either alphabet, padded or not. Unset unless it names an owner in full.
  static std::optional<Owner> decode(std::string_view text);
  // From an owner reference, or the same with a namespace.
  static Owner from_json(std::string_view json);
  // From a YAML or JSON file's text. Throws std::runtime_error.
  static Owner from_manifest(std::string_view text, const std::string& file);

  std::string encode() const;
  std::string reference_json() const;
  std::string json() const;
  // The values of the two annotations.
  std::string key() const { return ns + '/' + name; }
  std::string type() const;
  // Whether Kubernetes allows a reference to it from an object in that namespace, or in none.
  bool can_be_referred_to_from(std::string_view object_ns) const { return ns.empty() || ns == object_ns; }

  bool operator==(const Owner&) const = default;

  std::string api_version{};
  std::string kind{};
  std::string name{};
  std::string uid{};
  std::string ns{};
  std::optional<bool> controller{};
  std::optional<bool> blocks_deletion{};
};

struct KubeconfigOptions {
  std::string server;
  std::string authority_file;
  std::string token_file;
};

// A kubeconfig that leads to the proxy and names `owner` in its server's path.
std::string kubeconfig_for(const Owner& owner, const KubeconfigOptions& options);

}  // namespace fairlead::api_proxy
