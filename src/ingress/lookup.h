#pragma once

#include <memory>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "ingress/finding.h"
#include "ingress/large_backends.h"
#include "ingress/options.h"
#include "ingress/password_files.h"
#include "ingress/pool.h"
#include "kube/store.h"
#include "policy/policy.h"

namespace fairlead::ingress {

// What every step of the translation draws on.
struct Resources {
  std::shared_ptr<const net::TlsTrust> trust_in(std::string_view pem);
  std::shared_ptr<const net::TlsTrust> system_trust();
  // The system's, if the cluster names no CA.
  std::shared_ptr<const net::TlsTrust> cluster_trust();
  // Throws std::runtime_error.
  std::shared_ptr<const net::Certificate> certificate_in(const kube::Secret& secret);

  Options options;
  kube::Store& store;
  std::string cluster_ca;
  Pool pool{};
  PasswordFiles password_files{};
  uint32_t profiles_made = 0;
  LargeBackends large_backends{};
};

// `name`, in `default_namespace`, or `namespace/name`.
kube::Key key_of(std::string_view reference, std::string_view default_namespace = "default");

// Throws std::runtime_error if it is missing or empty.
std::string_view entry_of(const kube::Secret& secret, std::string_view key);
// Throws std::invalid_argument for a name or a value that cannot be sent.
policy::FieldList fields_in(const kube::ConfigMap& map);

struct NotFound : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Finds objects for one user of them, and remembers which, so that a change to one can be traced to its users.
class Lookup {
 public:
  // With an empty `confined_to`, objects of any namespace may be used.
  Lookup(Resources& resources, kube::Text confined_to) : resources_(resources), confined_to_(std::move(confined_to)) {}
  Lookup(const Lookup&) = delete;

  // These three throw, saying why the object cannot be had.
  const kube::Secret& secret(std::string_view reference);
  const kube::ConfigMap& config_map(std::string_view reference);
  // Unlike those, it adds nothing to contents(), and so costs the same for a Secret of any size.
  const PasswordFile& password_file(std::string_view reference, PasswordFile::Form form);
  // These two give null if there is none.
  const kube::Service* service(const kube::Key& key);
  const kube::IngressClass* ingress_class(std::string_view name);

  // False if it did so already.
  bool depend_on(const kube::Change& object);

  Resources& resources() const { return resources_; }
  // How often the answer was that the cluster has yet to say.
  int pending() const { return pending_; }
  // The content of the Secrets and ConfigMaps that were found.
  const Recipe& contents() const { return contents_; }
  // The caller must release() them.
  std::vector<kube::Change> take_dependencies() { return std::move(dependencies_); }

 private:
  template <typename T>
  const T& fetch(std::string_view reference);
  template <typename T>
  const T& fetch_contents(std::string_view reference);

  Resources& resources_;
  kube::Text confined_to_;
  std::vector<kube::Change> dependencies_;
  Recipe contents_;
  std::set<const void*> noted_;  // in contents_, which must not grow with each mention
  int pending_ = 0;
};

void release(kube::Store& store, const std::vector<kube::Change>& dependencies);

// Whether a finding says only that an object is on its way.
bool is_about_waiting(const Finding& finding);

}  // namespace fairlead::ingress
