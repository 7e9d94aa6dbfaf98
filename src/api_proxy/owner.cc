#include "api_proxy/owner.h"

#include <filesystem>
#include <format>

#include "http/json_text.h"
#include "kube/json_spans.h"
#include "kube/node.h"
#include "net/digest.h"

namespace fairlead::api_proxy {
namespace {

bool is_complete(const Owner& owner) {
  return !owner.api_version.empty() && !owner.kind.empty() && !owner.name.empty() && !owner.uid.empty();
}

std::string file_entry(std::string_view key, const std::string& path) {
  return path.empty() ? "" : std::format("{}: {}", key, http::json_string(std::filesystem::absolute(path).string()));
}

}  // namespace

Owner Owner::from_json(std::string_view json) {
  Owner owner;
  for (kube::JsonParts parts(json); parts.next();) {
    const std::string name = net::to_lower(kube::json_text(parts.name()));  // the operator writes `Namespace`
    const std::string text = kube::json_text(parts.value());
    if (name == "apiversion") owner.api_version = text;
    if (name == "kind") owner.kind = text;
    if (name == "name") owner.name = text;
    if (name == "uid") owner.uid = text;
    if (name == "namespace") owner.ns = text;
    if (name == "controller" && !text.empty()) owner.controller = text == "true";
    if (name == "blockownerdeletion" && !text.empty()) owner.blocks_deletion = text == "true";
  }
  return owner;
}

std::optional<Owner> Owner::decode(std::string_view text) {
  std::string standard(text);
  std::ranges::replace(standard, '-', '+');
  std::ranges::replace(standard, '_', '/');
  standard.append((4 - standard.size() % 4) % 4, '=');
  Owner owner = from_json(net::base64_decode(standard).value_or(""));
  return is_complete(owner) ? std::optional(std::move(owner)) : std::nullopt;
}

Owner Owner::from_manifest(std::string_view text, const std::string& file) {
  std::vector<kube::Node> objects;
  kube::NodeBuilder builder;
  builder.on_item = [&](const kube::Node&, const kube::Node& item) { objects.push_back(item); };
  builder.on_document = [&](kube::Node node) {
    if (!node.is_null() && node["items"].type != kube::Node::Type::list) objects.push_back(std::move(node));
  };
  try {
    kube::parse_json(text).is_null() ? kube::read_yaml(text, builder) : kube::read_json(text, builder);
  } catch (const kube::SyntaxError& error) {
    throw std::runtime_error(std::format("{}:{}: {}", file, error.line, error.what()));
  }
  if (objects.size() != 1) throw std::runtime_error(std::format("{} holds {} objects, not one", file, objects.size()));
  const kube::Node& metadata = objects[0]["metadata"];
  Owner owner{objects[0]["apiVersion"].text, objects[0]["kind"].text, metadata["name"].text, metadata["uid"].text,
              metadata["namespace"].text};
  if (is_complete(owner)) return owner;
  throw std::runtime_error(file +
                           ": an owner needs apiVersion, kind, metadata.name and metadata.uid; "
                           "save it from the cluster, with `kubectl get -o yaml`");
}

std::string Owner::reference_json() const {
  using http::json_string;
  std::string text = std::format(R"({{"apiVersion":{},"kind":{},"name":{},"uid":{})", json_string(api_version),
                                 json_string(kind), json_string(name), json_string(uid));
  if (controller) text += std::format(R"(,"controller":{})", *controller);
  if (blocks_deletion) text += std::format(R"(,"blockOwnerDeletion":{})", *blocks_deletion);
  return text + '}';
}

std::string Owner::json() const { return kube::with_json_member(reference_json(), "namespace", http::json_string(ns)); }

std::string Owner::encode() const {
  std::string text = net::base64_encode(json());
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::string Owner::type() const {
  const size_t slash = api_version.find('/');
  return slash == std::string::npos ? kind : kind + '.' + api_version.substr(0, slash);
}

std::string kubeconfig_for(const Owner& owner, const KubeconfigOptions& options) {
  std::string server = options.server;
  while (server.ends_with('/')) server.pop_back();
  const std::string authority = file_entry(", certificate-authority", options.authority_file);
  return std::format(R"(apiVersion: v1
kind: Config
current-context: fairlead
contexts:
- name: fairlead
  context: {{cluster: fairlead, user: fairlead{}}}
clusters:
- name: fairlead
  cluster: {{server: {}{}}}
users:
- name: fairlead
  user: {{{}}}
)",
                     owner.ns.empty() ? "" : ", namespace: " + http::json_string(owner.ns),
                     http::json_string(server.append(kOwnerPrefix) + owner.encode()), authority,
                     // With no credentials at all, kubectl asks for a password before it uses TLS.
                     options.token_file.empty() ? "token: unused" : file_entry("tokenFile", options.token_file));
}

}  // namespace fairlead::api_proxy
