#include "api_proxy/stored_object.h"

#include <algorithm>

#include "kube/json_spans.h"

namespace fairlead::api_proxy {

StoredObject::Ref StoredObject::make(std::string_view json) {
  std::string ns;
  std::string name;
  std::string_view labels = json.substr(0, 0);
  for (kube::JsonParts parts(kube::json_member(json, "metadata")); parts.next();) {
    if (parts.is("namespace")) ns = kube::json_text(parts.value());
    if (parts.is("name")) name = kube::json_text(parts.value());
    if (parts.is("labels")) labels = parts.value();
  }
  const std::string key = key_of(ns, name);
  auto* bytes = static_cast<char*>(operator new(sizeof(StoredObject) + key.size() + json.size()));
  std::ranges::copy(json, std::ranges::copy(key, bytes + sizeof(StoredObject)).out);
  auto* object = new (bytes) StoredObject;
  object->key_size_ = static_cast<uint32_t>(key.size());
  object->size_ = static_cast<uint32_t>(json.size());
  object->labels_at_ = static_cast<uint32_t>(labels.data() - json.data());
  object->labels_size_ = static_cast<uint32_t>(labels.size());
  return object;
}

void StoredObject::release() const {
  if (--users_ == 0) operator delete(const_cast<StoredObject*>(this));
}

}  // namespace fairlead::api_proxy
