// Kubernetes' protobuf: a magic number, then a runtime.Unknown that holds the type and the object's own bytes.
#include <algorithm>
#include <cstdint>
#include <optional>

#include "api_proxy/metadata.h"

namespace fairlead::api_proxy {
namespace {

constexpr std::string_view kMagic{"k8s\0", 4};

// Field numbers, from apimachinery's generated.proto files.
constexpr uint64_t kTypeMeta = 1, kRaw = 2;                    // Unknown
constexpr uint64_t kTypeVersion = 1, kTypeKind = 2;            // TypeMeta
constexpr uint64_t kObjectMeta = 1;                            // every stored kind
constexpr uint64_t kStatusDetails = 5, kDetailsUid = 6;        // Status
constexpr uint64_t kName = 1, kUid = 5, kResourceVersion = 6;  // ObjectMeta
constexpr uint64_t kDeletionTimestamp = 9, kAnnotations = 12, kOwnerReferences = 13;
constexpr uint64_t kOwnerKind = 1, kOwnerName = 3, kOwnerUid = 4;  // OwnerReference
constexpr uint64_t kOwnerVersion = 5, kController = 6, kBlockOwnerDeletion = 7;
constexpr uint64_t kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5;  // wire types

std::optional<uint64_t> take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes[0]);
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string delimited(uint64_t number, std::string_view content) {
  return (varint(number << 3 | kDelimited) + varint(content.size())).append(content);
}

std::string flag(uint64_t number, std::optional<bool> value) {
  return value ? varint(number << 3 | kVarint) + varint(*value ? 1 : 0) : "";
}

// Calls `visit(number, content, whole field)` for each delimited field. False if the message is malformed.
template <typename Visit>
bool walk(std::string_view message, Visit visit) {
  while (!message.empty()) {
    const char* start = message.data();
    const auto tag = take_varint(message);
    if (!tag) return false;
    const uint64_t type = *tag & 7;
    std::optional<uint64_t> size;
    if (type == kDelimited) size = take_varint(message);
    if (type == kVarint && take_varint(message)) size = 0;
    if (type == kFixed64 || type == kFixed32) size = type == kFixed64 ? 8 : 4;
    if (!size || *size > message.size()) return false;
    if (type == kDelimited) visit(*tag >> 3, message.substr(0, *size), std::string_view(start, message.data() + *size));
    message.remove_prefix(*size);
  }
  return true;
}

struct Found {
  std::string_view content;
  std::string_view whole;
  bool well_formed = false;
};

Found last_field(std::string_view message, uint64_t wanted) {
  Found found{{}, message.substr(message.size())};
  found.well_formed = walk(message, [&](uint64_t number, std::string_view content, std::string_view whole) {
    if (number == wanted) found = {content, whole};
  });
  return found;
}

std::string replaced(std::string_view message, const Found& old, std::string_view field) {
  return std::string(message).replace(static_cast<size_t>(old.whole.data() - message.data()), old.whole.size(), field);
}

std::string reference_to(const Owner& owner) {
  return delimited(kOwnerReferences, delimited(kOwnerKind, owner.kind) + delimited(kOwnerName, owner.name) +
                                         delimited(kOwnerUid, owner.uid) + delimited(kOwnerVersion, owner.api_version) +
                                         flag(kController, owner.controller) +
                                         flag(kBlockOwnerDeletion, owner.blocks_deletion));
}

std::string annotation(std::string_view name, std::string_view value) {
  return delimited(kAnnotations, delimited(1, name) + delimited(2, value));
}

}  // namespace

Metadata protobuf_metadata(std::string_view object) {
  if (!object.starts_with(kMagic)) return {};
  object.remove_prefix(kMagic.size());
  const std::string_view type = last_field(object, kTypeMeta).content;
  const std::string_view raw = last_field(object, kRaw).content;
  if (last_field(type, kTypeKind).content == "Status" && last_field(type, kTypeVersion).content == "v1") {
    return {.is_status = true,
            .uid = std::string(last_field(last_field(raw, kStatusDetails).content, kDetailsUid).content)};
  }
  Metadata metadata;
  const auto read = [&](uint64_t number, std::string_view content, std::string_view) {
    if (number == kName) metadata.name = content;
    if (number == kUid) metadata.uid = content;
    if (number == kResourceVersion) metadata.version = content;
    if (number == kDeletionTimestamp) metadata.deleting = true;
    if (number == kOwnerReferences) metadata.owner_uids.emplace_back(last_field(content, kOwnerUid).content);
  };
  // The parts of a repeated message are merged.
  walk(raw, [&](uint64_t number, std::string_view content, std::string_view) {
    if (number == kObjectMeta) walk(content, read);
  });
  return metadata;
}

// All is appended: a later scalar or map entry replaces an earlier one.
std::string edit_protobuf(std::string_view object, const Edit& edit) {
  if (!object.starts_with(kMagic)) return std::string(object);
  const std::string_view envelope = object.substr(kMagic.size());
  const Found raw = last_field(envelope, kRaw);
  const Found old = last_field(raw.content, kObjectMeta);
  if (!raw.well_formed || !old.well_formed || !last_field(old.content, kName).well_formed) return std::string(object);

  std::string metadata(old.content);
  if (edit.reference && !std::ranges::contains(protobuf_metadata(object).owner_uids, edit.reference->uid)) {
    metadata += reference_to(*edit.reference);
  }
  if (edit.annotations) {
    metadata += annotation(kOwnerAnnotation, edit.annotations->key());
    metadata += annotation(kOwnerTypeAnnotation, edit.annotations->type());
  }
  if (!edit.uid.empty()) metadata += delimited(kUid, edit.uid);
  if (!edit.version.empty()) metadata += delimited(kResourceVersion, edit.version);
  const std::string edited = replaced(raw.content, old, delimited(kObjectMeta, metadata));
  return std::string(kMagic) + replaced(envelope, raw, delimited(kRaw, edited));
}

}  // namespace fairlead::api_proxy
