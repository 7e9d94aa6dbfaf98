#include "ingress_world.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "ingress/keys.h"
#include "kube/manifest.h"

namespace fairlead::ingress::testing {
namespace {

using kube::Text;

template <typename T>
T named(const std::string& name) {
  T object;
  object.ns = key_of(name).ns;
  object.name = key_of(name).name;
  return object;
}

kube::Pairs pairs_of(const std::map<std::string, std::string>& data) {
  kube::Pairs pairs;
  for (const auto& [key, value] : data) pairs.entries.emplace_back(Text(key), Text(value));
  return pairs;
}

template <typename Write>
std::string pem_by(Write write) {
  const net::Owned<BIO> memory(BIO_new(BIO_s_mem()));
  write(memory.get());
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(memory.get(), &bytes);
  return {bytes, static_cast<size_t>(size)};
}

}  // namespace

kube::Ingress make_ingress(const Spec& spec) {
  auto ingress = named<kube::Ingress>(spec.name);
  ingress.created = spec.created;
  ingress.class_name = Text("fairlead");
  std::map<std::string, std::string> annotations;
  for (const auto& [key, value] : spec.annotations) {
    annotations[key.find_first_of("/.") == std::string::npos ? std::string(kNginxPrefix) + key : key] = value;
  }
  ingress.annotations = pairs_of(annotations);
  ingress.rules = {{Text(spec.host), {{Text(spec.path), {Text(spec.service), {}, 80}, spec.type}}}};
  if (!spec.tls_secret.empty()) ingress.tls = {{{Text(spec.host)}, Text(spec.tls_secret)}};
  return ingress;
}

std::map<std::string, std::string> key_pair(const std::string& host) {
  const net::Owned<EVP_PKEY> key(EVP_EC_gen("P-256"));
  const net::Owned<X509> certificate(X509_new());
  X509_set_version(certificate.get(), X509_VERSION_3);
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), 0);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 3600);
  X509_set_pubkey(certificate.get(), key.get());
  X509_EXTENSION* names = X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, ("DNS:" + host).c_str());
  X509_add_ext(certificate.get(), names, -1);
  X509_EXTENSION_free(names);
  X509_sign(certificate.get(), key.get(), EVP_sha256());
  const std::string chain = pem_by([&](BIO* out) { PEM_write_bio_X509(out, certificate.get()); });
  const std::string secret =
      pem_by([&](BIO* out) { PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr); });
  return {{"tls.crt", chain}, {"tls.key", secret}, {"ca.crt", chain}};
}

void World::add(const Spec& spec) {
  const Text ns = key_of(spec.name).ns;
  if (!store.find<kube::Service>(ns, "app")) add_service(ns.str() + "/app");
  store.put(make_ingress(spec));
}

void World::add_service(const std::string& name, const std::string& address) {
  auto service = named<kube::Service>(name);
  service.ports = {{Text("web"), {}, 80}};
  auto slice = named<kube::EndpointSlice>(name);
  slice.service = service.name;
  slice.ports = {{Text("web"), {}, 8080}};
  slice.endpoints = {{net::Address::parse_ip(address).value_or(net::Address())}};
  store.put(service);
  store.put(slice);
}

void World::add_secret(const std::string& name, const std::map<std::string, std::string>& data) {
  auto secret = named<kube::Secret>(name);
  secret.data = pairs_of(data);
  store.put(secret);
  store.settle(kube::Kind::secret, secret.key());
}

void World::set_config_map(const std::map<std::string, std::string>& data) {
  options.configmap = "system/settings";
  auto map = named<kube::ConfigMap>(options.configmap);
  map.data = pairs_of(data);
  store.put(map);
}

void World::add_manifest(const std::string& yaml) {
  kube::Manifest manifest = kube::parse_manifest(yaml, "site.yaml");
  ASSERT_TRUE(manifest.readable);
  for (kube::Object& object : manifest.objects) store.put(std::move(object));
}

Translator::News World::update() {
  if (!translator) translator = std::make_unique<Translator>(options, store, cluster_ca);
  return translator->update(store.take_changes());
}

const proxy::RouteTable& World::table() {
  update();
  return translator->table();
}

proxy::RoutePointer World::route(const std::string& url) {
  const std::string_view text = url;
  http::Head request;
  request.authority = text.starts_with('/') ? "app.test" : text.substr(0, text.find('/'));
  request.target = text.substr(text.find('/'));
  policy::Facts facts{.request = &request, .authority = request.authority};
  proxy::RoutePointer found = table().route(request, facts).route;
  last_target_ = request.target;
  return found;
}

std::string World::owner(const std::string& url) {
  const proxy::RoutePointer found = route(url);
  return found ? found->name.substr(0, found->name.find(' ')) : "none";
}

std::string World::target(const std::string& url) { return route(url) ? last_target_ : "none"; }

const policy::Policy& World::policy(const std::string& url) {
  static const policy::Policy none;
  const proxy::RoutePointer found = route(url);
  if (!found) throw std::runtime_error("no route for " + url);
  return found->policy ? *found->policy : none;
}

const client::Backend& World::backend(const std::string& url) {
  const proxy::RoutePointer found = route(url);
  if (!found || !found->backend) throw std::runtime_error("no backend for " + url);
  return *found->backend;
}

const proxy::SecureHost* World::secure(const std::string& host) {
  const auto* found = table().secure_hosts.find(host);
  return found ? found->get() : nullptr;
}

std::string World::findings(const std::string& ingress, Verdict verdict) {
  update();
  const Entry* entry = translator->find(key_of(ingress));
  if (!entry) throw std::runtime_error(ingress + " is not ours");
  std::string lines;
  for (const Finding& finding : entry->findings()) {
    if (finding.verdict == verdict) lines += finding.text() + "\n";
  }
  return lines;
}

}  // namespace fairlead::ingress::testing
