// An edit adds the owner and changes nothing else, as a second reader of each format sees it.
#include <nlohmann/json.hpp>

#include "api_proxy/metadata.h"
#include "kube/node.h"
#include "support/target.h"

namespace fairlead::fuzz {
namespace {

using nlohmann::json;

const api_proxy::Owner& the_owner() {
  static const api_proxy::Owner owner{"a.io/v1", "Thing", "one", "u1", "space"};
  return owner;
}

api_proxy::Edit the_edit() { return {&the_owner(), &the_owner(), "id", "7"}; }

// False if the API server would refuse the object for its shape.
bool edit_document(json& object) {
  const auto is_or_becomes = [](json& value, json::value_t type) {
    if (value.is_null()) value = json(type);
    return value.type() == type;
  };
  if (!object.is_object() || !is_or_becomes(object["metadata"], json::value_t::object)) return false;
  json& metadata = object["metadata"];
  json& references = metadata["ownerReferences"];
  if (!is_or_becomes(references, json::value_t::array) ||
      !is_or_becomes(metadata["annotations"], json::value_t::object))
    return false;
  bool owned = false;
  for (const json& reference : references) owned |= reference.contains("uid") && reference["uid"] == "u1";
  if (!owned) references.push_back(json::parse(R"({"apiVersion":"a.io/v1","kind":"Thing","name":"one","uid":"u1"})"));
  metadata["annotations"]["operator-sdk/primary-resource"] = "space/one";
  metadata["annotations"]["operator-sdk/primary-resource-type"] = "Thing.a.io";
  metadata["uid"] = "id";
  metadata["resourceVersion"] = "7";
  return true;
}

void check_json(std::string_view body) {
  const api_proxy::Metadata metadata = api_proxy::json_metadata(body);
  const std::string edited = api_proxy::edit_json(body, the_edit());
  // This reader stops at a NUL and passes over a byte order mark. The API server refuses both.
  if (body.contains('\0') || body.starts_with('\xef') || metadata.is_status) return;
  json expected = json::parse(body, nullptr, false);
  if (expected.is_discarded()) return;
  const json got = json::parse(edited, nullptr, false);
  require(!got.is_discarded(), "JSON stays JSON", edited);
  if (!edit_document(expected)) return;
  require_equal(got.dump(), expected.dump(), "an edit of JSON adds the owner and no more");
  require_equal(api_proxy::edit_json(edited, the_edit()), edited, "a second edit changes nothing");
  if (const json& name = expected["metadata"]["name"]; name.is_string()) {
    require_equal(metadata.name, name.get<std::string>(), "the name is read as it is meant");
  }
}

void describe(const kube::Node& node, std::string& text) {
  text += std::to_string(static_cast<int>(node.type)) + '<' + node.key + '|' + node.text;
  for (const kube::Node& child : node.children) describe(child, text);
  text += '>';
}

std::string first_document_in(std::string_view yaml) {
  std::string text;
  kube::NodeBuilder builder;
  builder.on_document = [&text](const kube::Node& document) {
    if (text.empty() && !document.is_null()) describe(document, text);
  };
  kube::read_yaml(yaml, builder);
  return text;
}

void check_yaml(std::string_view body) {
  std::string flow;
  try {
    flow = api_proxy::flow_yaml(body);
  } catch (const kube::SyntaxError&) {
    return;
  }
  api_proxy::edit_json(flow, the_edit());
  if (body.ends_with(flow)) return;
  const std::string meant = first_document_in(body);
  // Bytes that are not UTF-8 cannot be written again.
  if (json::parse(json(meant).dump(-1, ' ', false, json::error_handler_t::ignore)) != meant) return;
  require_equal(first_document_in(flow), meant, "YAML means the same in flow style");
}

struct ProtobufField {
  uint64_t tag;
  std::string_view content;
};

// Nothing if it is malformed.
std::optional<std::vector<ProtobufField>> protobuf_fields(std::string_view bytes) {
  bool malformed = false;
  const auto varint = [&] {
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
      malformed |= bytes.empty() || shift > 63;
      if (malformed) return value;
      const uint8_t byte = take_byte(bytes);
      value |= (byte & uint64_t{127}) << shift;
      if (byte < 128) return value;
    }
  };
  std::vector<ProtobufField> fields;
  while (!bytes.empty()) {
    const uint64_t tag = varint();
    const std::string_view start = bytes;
    const uint64_t type = tag % 8;
    const uint64_t number = type == 0 || type == 2 ? varint() : 0;
    const uint64_t size = type == 0 ? 0 : type == 1 ? 8 : type == 2 ? number : type == 5 ? 4 : UINT64_MAX;
    if (malformed || size > bytes.size()) return std::nullopt;
    fields.push_back({tag, type == 0 ? start.substr(0, start.size() - bytes.size()) : bytes.substr(0, size)});
    bytes.remove_prefix(size);
  }
  return fields;
}

constexpr uint64_t delimited_tag(uint64_t number) { return number * 8 + 2; }

// As protobuf has it: of repeated bytes the last counts, and repeated messages are merged.
struct ProtobufObject {
  static std::optional<ProtobufObject> read(std::string_view body) {
    ProtobufObject object;
    std::string_view raw;
    const auto envelope = protobuf_fields(body.substr(4));
    if (!envelope) return std::nullopt;
    for (const ProtobufField& field : *envelope) {
      field.tag == delimited_tag(2) ? void(raw = field.content) : note(field, object.others);
    }
    const auto fields = protobuf_fields(raw);
    if (!fields) return std::nullopt;
    for (const ProtobufField& field : *fields) {
      if (field.tag != delimited_tag(1)) {
        note(field, object.others);
      } else if (!object.merge_metadata(field.content)) {
        return std::nullopt;
      }
    }
    return object;
  }

  static void note(const ProtobufField& field, std::string& text) {
    text.append(std::to_string(field.tag / 8)).append("=").append(field.content).append(";");
  }

  bool merge_metadata(std::string_view bytes) {
    const auto fields = protobuf_fields(bytes);
    if (!fields) return false;
    for (const ProtobufField& field : *fields) {
      note(field, metadata);
      if (field.tag == delimited_tag(1)) name = field.content;
      if (field.tag != delimited_tag(13)) continue;
      const auto reference = protobuf_fields(field.content);
      if (!reference) return false;
      std::string_view uid;
      for (const ProtobufField& part : *reference) uid = part.tag == delimited_tag(4) ? part.content : uid;
      owned |= uid == "u1";
    }
    return true;
  }

  std::string name;
  std::string metadata;
  std::string others;
  bool owned = false;
};

void check_protobuf(std::string_view body) {
  const api_proxy::Metadata metadata = api_proxy::protobuf_metadata(body);
  const std::string edited = api_proxy::edit_protobuf(body, the_edit());
  const auto before = ProtobufObject::read(body);
  const auto after = ProtobufObject::read(edited);
  require(before.has_value() == after.has_value(), "an edit neither breaks nor mends protobuf");
  if (!before || !after || metadata.is_status) return;
  require_equal(metadata.name, before->name, "the name is read as it is meant");
  require_equal(after->others, before->others, "an edit of protobuf leaves all but the metadata");
  const std::string reference = "13=\n\5Thing\x1a\3one\"\2u1*\7a.io/v1;";
  const std::string rest =
      "12=\n\x1doperator-sdk/primary-resource\x12\tspace/one;12=\n\"operator-sdk/primary-resource-type\x12\nThing.a.io;"
      "5=id;6=7;";
  require_equal(after->metadata, before->metadata + (before->owned ? "" : reference) + rest,
                "an edit of protobuf adds the owner and no more");
}

void fuzz_owner_edit(std::string_view input) {
  if (input.starts_with(std::string_view("k8s\0", 4))) return check_protobuf(input);
  input.starts_with("---") ? check_yaml(input) : check_json(input);
}

const Target kOwnerEdit("owner_edit", fuzz_owner_edit);

}  // namespace
}  // namespace fairlead::fuzz
