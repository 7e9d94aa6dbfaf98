#include "ingress/lookup.h"

#include <format>
#include <stdexcept>

#include "ingress/values.h"

namespace fairlead::ingress {
namespace {
constexpr std::string_view kStillAwaited = "has not yet come from the cluster";
}

std::shared_ptr<const net::TlsTrust> Resources::trust_in(std::string_view pem) {
  return pool.share<net::TlsTrust>(Recipe(pem), [pem] {
    return std::make_shared<net::TlsTrust>(net::parse_certificates(pem), net::TlsTrust::System::excluded);
  });
}

std::shared_ptr<const net::TlsTrust> Resources::system_trust() {
  return pool.share<net::TlsTrust>(Recipe(), [] {
    return std::make_shared<net::TlsTrust>(std::vector<net::Owned<X509>>(), net::TlsTrust::System::included);
  });
}

std::shared_ptr<const net::TlsTrust> Resources::cluster_trust() {
  return cluster_ca.empty() ? system_trust() : trust_in(cluster_ca);
}

std::shared_ptr<const net::Certificate> Resources::certificate_in(const kube::Secret& secret) {
  const std::string_view chain = entry_of(secret, "tls.crt");
  const std::string_view key = entry_of(secret, "tls.key");
  return pool.share<net::Certificate>(Recipe(chain, key), [&] {
    try {
      return std::make_shared<net::Certificate>(chain, key);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(std::format("Secret {}: {}", secret.key().text(), error.what()));
    }
  });
}

kube::Key key_of(std::string_view reference, std::string_view default_namespace) {
  const size_t slash = reference.find('/');
  return {kube::Text(slash == std::string_view::npos ? default_namespace : reference.substr(0, slash)),
          kube::Text(reference.substr(slash + 1))};
}

std::string_view entry_of(const kube::Secret& secret, std::string_view key) {
  const kube::Text* value = secret.data.find(key);
  if (!value || value->empty()) throw std::runtime_error(std::format("Secret {} has no {}", secret.key().text(), key));
  return *value;
}

policy::FieldList fields_in(const kube::ConfigMap& map) {
  values::require_few_fields(map.data.entries.size());
  policy::FieldList fields;
  for (const auto& [name, value] : map.data) {
    fields.emplace_back(values::settable_field(name), values::field_value(values::trimmed(value)));
  }
  return fields;
}

bool Lookup::depend_on(const kube::Change& object) {
  if (std::ranges::contains(dependencies_, object)) return false;
  dependencies_.push_back(object);
  return true;
}

template <typename T>
const T& Lookup::fetch(std::string_view reference) {
  const kube::Key key = key_of(values::object_name(reference), confined_to_.empty() ? "default" : confined_to_.view());
  const auto fail = [&](std::string_view what) {
    return std::runtime_error(std::format("{} {} {}", kube::name_of(T::kKind), key.text(), what));
  };
  if (!confined_to_.empty() && key.ns != confined_to_) {
    throw fail(std::format("is in another namespace; copy it to {}", confined_to_.view()));
  }
  kube::Store& store = resources_.store;
  if (depend_on({T::kKind, key})) store.want(T::kKind, key);
  const T* object = store.find<T>(key.ns, key.name);
  if (!object && store.pending(T::kKind, key)) {
    ++pending_;
    throw fail(kStillAwaited);
  }
  if (!object) throw NotFound(fail("is not found").what());
  if (!object->problem.empty()) throw fail("is malformed");
  return *object;
}

template <typename T>
const T& Lookup::fetch_contents(std::string_view reference) {
  const T& object = fetch<T>(reference);
  if (!noted_.insert(&object).second) return object;
  contents_.add(object.data.entries.size());
  for (const auto& [name, value] : object.data) contents_.add(name, value);
  return object;
}

const kube::Secret& Lookup::secret(std::string_view reference) { return fetch_contents<kube::Secret>(reference); }
const kube::ConfigMap& Lookup::config_map(std::string_view reference) {
  return fetch_contents<kube::ConfigMap>(reference);
}

const PasswordFile& Lookup::password_file(std::string_view reference, PasswordFile::Form form) {
  return resources_.password_files.read(fetch<kube::Secret>(reference), form);
}

const kube::Service* Lookup::service(const kube::Key& key) {
  depend_on({kube::Kind::service, key});
  return resources_.store.find<kube::Service>(key.ns, key.name);
}

const kube::IngressClass* Lookup::ingress_class(std::string_view name) {
  depend_on({kube::Kind::ingress_class, {{}, kube::Text(name)}});
  return resources_.store.find<kube::IngressClass>("", name);
}

void release(kube::Store& store, const std::vector<kube::Change>& dependencies) {
  for (const auto& [kind, key] : dependencies) {
    if (kind == kube::Kind::secret || kind == kube::Kind::config_map) store.release(kind, key);
  }
}

bool is_about_waiting(const Finding& finding) { return finding.detail.view().contains(kStillAwaited); }

}  // namespace fairlead::ingress
