#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "api_proxy/owner.h"

// Reads and edits an object's metadata, in each form that the API takes, and leaves the rest as it is.
namespace fairlead::api_proxy {

enum class Format { json, yaml, protobuf, cbor, other };

Format format_of(std::string_view content_type);

struct Metadata {
  bool is_status = false;  // then only `uid` is set: that of the object which it is about
  bool deleting = false;
  std::string name{};
  std::string uid{};
  std::string version{};
  std::vector<std::string> owner_uids{};
};

// What is to be added. A reference is added once, and annotations replace those of the same names.
struct Edit {
  const Owner* reference = nullptr;
  const Owner* annotations = nullptr;
  std::string uid{};
  std::string version{};
};

// What is malformed reads as empty and is not edited, so that the API server refuses it in its own words.
Metadata json_metadata(std::string_view object);
std::string edit_json(std::string_view object, const Edit& edit);
Metadata protobuf_metadata(std::string_view object);
std::string edit_protobuf(std::string_view object, const Edit& edit);

// The first document in YAML's flow style, which the two JSON functions take too. Scalars that have no quotes keep
// none, so that it is still the API server that decides what `no` and `0755` mean. Throws kube::SyntaxError.
std::string flow_yaml(std::string_view yaml);

}  // namespace fairlead::api_proxy
