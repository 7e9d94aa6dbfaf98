#include "api_proxy/metadata.h"

#include "http/json_text.h"
#include "kube/json_spans.h"
#include "kube/node.h"

namespace fairlead::api_proxy {
namespace {

using kube::json_member;
using kube::json_text;

// YAML looks only 1,024 characters ahead for a key's colon.
constexpr size_t kLongestImplicitKey = 1000;

// Every spelling of a number or a boolean is among these.
bool can_stay_bare(std::string_view text) {
  return std::ranges::any_of(text, net::is_alphanumeric) && !text.starts_with("---") &&
         std::ranges::all_of(text,
                             [](char c) { return net::is_alphanumeric(c) || std::string_view("+-._").contains(c); });
}

// YAML has no surrogate pairs, so characters of four bytes are not escaped as JSON would.
void write_quoted(std::string_view text, std::string& out) {
  out += '"';
  while (!text.empty()) {
    const auto wide = std::ranges::find_if(text, [](char c) { return static_cast<uint8_t>(c) >= 0xf0; });
    const auto narrow = static_cast<size_t>(wide - text.begin());
    const std::string escaped = http::json_string(text.substr(0, narrow));
    out.append(escaped, 1, escaped.size() - 2).append(text.substr(narrow, 4));
    text.remove_prefix(std::min(narrow + 4, text.size()));
  }
  out += '"';
}

void write_flow(const kube::Node& node, std::string& out) {
  using Type = kube::Node::Type;
  if (node.type == Type::scalar && !(node.bare && can_stay_bare(node.text))) return write_quoted(node.text, out);
  if (node.type == Type::scalar || node.is_null()) {
    out += node.is_null() ? "null" : node.text;
    return;
  }
  out += node.type == Type::map ? '{' : '[';
  for (const kube::Node& child : node.children) {
    if (&child != node.children.data()) out += ", ";
    if (node.type == Type::map) {
      const kube::Node key{.text = child.key};
      const bool may_be_typed = key.is_true() || key.is_false() || (!key.text.empty() && key.text[0] <= '9');
      const size_t start = out.size();
      write_flow({.type = Type::scalar, .bare = child.bare_key && may_be_typed, .text = child.key}, out);
      // kube::JsonParts takes such a member for two that have no name of ours, and so passes over it.
      if (out.size() - start > kLongestImplicitKey) out.insert(start, "? ");
      out += ": ";
    }
    write_flow(child, out);
  }
  out += node.type == Type::map ? '}' : ']';
}

}  // namespace

Format format_of(std::string_view content_type) {
  const std::string type = net::to_lower(net::trim(net::take_until(content_type, ';')));
  if (type.empty() || type == "application/json") return Format::json;
  if (type == "application/yaml" || type == "application/apply-patch+yaml") return Format::yaml;
  if (type == "application/vnd.kubernetes.protobuf") return Format::protobuf;
  return type.ends_with("cbor") ? Format::cbor : Format::other;
}

Metadata json_metadata(std::string_view object) {
  if (json_member(object, "kind") == R"("Status")" && json_member(object, "apiVersion") == R"("v1")") {
    return {.is_status = true, .uid = json_text(json_member(json_member(object, "details"), "uid"))};
  }
  Metadata metadata;
  for (kube::JsonParts parts(json_member(object, "metadata")); parts.next();) {
    if (parts.is("name")) metadata.name = json_text(parts.value());
    if (parts.is("uid")) metadata.uid = json_text(parts.value());
    if (parts.is("resourceVersion")) metadata.version = json_text(parts.value());
    if (parts.is("deletionTimestamp")) metadata.deleting = parts.value() != "null";
    if (!parts.is("ownerReferences")) continue;
    metadata.owner_uids.clear();
    for (kube::JsonParts references(parts.value()); references.next();) {
      metadata.owner_uids.push_back(json_text(json_member(references.value(), "uid")));
    }
  }
  return metadata;
}

std::string edit_json(std::string_view object, const Edit& edit) {
  if (object.empty()) return {};
  std::string metadata(json_member(object, "metadata"));
  const auto set = [](std::string& in, std::string_view name, std::string_view text) {
    if (!text.empty()) in = kube::with_json_member(in, name, http::json_string(text));
  };
  if (edit.reference && !std::ranges::contains(json_metadata(object).owner_uids, edit.reference->uid)) {
    const std::string references =
        kube::with_json_element(json_member(metadata, "ownerReferences"), edit.reference->reference_json());
    metadata = kube::with_json_member(metadata, "ownerReferences", references);
  }
  if (edit.annotations) {
    std::string annotations(json_member(metadata, "annotations"));
    set(annotations, kOwnerAnnotation, edit.annotations->key());
    set(annotations, kOwnerTypeAnnotation, edit.annotations->type());
    metadata = kube::with_json_member(metadata, "annotations", annotations);
  }
  set(metadata, "uid", edit.uid);
  set(metadata, "resourceVersion", edit.version);
  return metadata.empty() ? std::string(object) : kube::with_json_member(object, "metadata", metadata);
}

std::string flow_yaml(std::string_view yaml) {
  if (!kube::parse_json(yaml).is_null()) return std::string(yaml.substr(yaml.starts_with("\xef\xbb\xbf") ? 3 : 0));
  std::string flow;
  kube::NodeBuilder builder;
  builder.on_document = [&flow](const kube::Node& document) {
    if (flow.empty() && !document.is_null()) write_flow(document, flow);
  };
  kube::read_yaml(yaml, builder);
  return flow;
}

}  // namespace fairlead::api_proxy
