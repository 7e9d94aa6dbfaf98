#include "kube/kubeconfig.h"

#include <filesystem>
#include <format>
#include <map>

#include "http/escapes.h"
#include "http/json_text.h"
#include "http/validator.h"
#include "kube/node.h"
#include "kube/proxy_variables.h"
#include "net/address.h"
#include "net/digest.h"
#include "net/environment.h"
#include "net/file.h"
#include "net/joined.h"

namespace fairlead::kube {
namespace {

namespace fs = std::filesystem;

// A named cluster, user or context.
struct Entry {
  [[noreturn]] void refuse(const Node& where, std::string_view what) const {
    throw std::runtime_error(std::format("{}:{}: {}: {}", file, where.line != 0 ? where.line : node.line, title, what));
  }
  std::string path(const std::string& written) const {
    return written.empty() ? "" : (fs::absolute(file).parent_path() / written).string();
  }
  Material material(const std::string& name) const {
    const Node& data = node[name + "-data"];
    if (data.text.empty()) return {.file = path(node[name].text)};
    const auto bytes = net::base64_decode(data.text);
    if (!bytes) refuse(data, name + "-data is not base64");
    return {*bytes};
  }

  std::string file;
  std::string title;
  Node node;
};

// Several files as one: the first to define a name wins whole.
class Merged {
 public:
  void add_file(const std::string& file) {
    files_.push_back(file);
    NodeBuilder builder;
    builder.on_document = [&](const Node& root) {
      if (!root.is_null() && root.type != Node::Type::map) throw SyntaxError(root.line, "this is not a kubeconfig");
      if (current_context_.empty()) current_context_ = root["current-context"].text;
      for (const std::string kind : {"cluster", "user", "context"}) {
        for (const Node& item : root[kind + 's'].children) {
          const std::string& name = item["name"].text;
          entries_[kind].try_emplace(name, Entry{file, std::format("{} \"{}\"", kind, name), item[kind]});
        }
      }
    };
    try {
      read_yaml(net::read_file(file), builder);
    } catch (const SyntaxError& error) {
      throw std::runtime_error(std::format("{}:{}: {}", file, error.line, error.what()));
    }
  }

  const Entry& find(const std::string& kind, const std::string& name) {
    const auto& named = entries_[kind];
    if (const auto found = named.find(name); found != named.end()) return found->second;
    std::vector<std::string_view> names;
    names.reserve(named.size());
    for (const auto& [known, entry] : named) names.emplace_back(known);
    throw std::runtime_error(
        std::format("{} has no {} named \"{}\"; it has [{}]", title(), kind, name, net::joined(names, ", ")));
  }

  bool empty() const { return files_.empty(); }
  std::string title() const { return std::format("the kubeconfig {}", net::joined(files_, ":")); }
  const std::string& current_context() const { return current_context_; }

 private:
  std::vector<std::string> files_;
  std::string current_context_;
  std::map<std::string, std::map<std::string, Entry>> entries_;
};

Merged read_files(const std::string& path) {
  Merged merged;
  if (!path.empty()) {
    merged.add_file(path);
    return merged;
  }
  std::string list = net::environment("KUBECONFIG");
  if (list.empty()) list = net::environment("HOME") + "/.kube/config";
  for (std::string_view rest = list; !rest.empty();) {
    const std::string file(net::take_until(rest, ':'));
    if (std::error_code error; fs::exists(file, error)) merged.add_file(file);
  }
  return merged;
}

void read_cluster(const Entry& cluster, Config& config) {
  const Node& node = cluster.node;
  const auto server = Url::parse(node["server"].text, "https");
  if (!server || server->scheme == "socks5")
    cluster.refuse(node["server"], "server must be an https:// or http:// URL");
  config.server = *server;
  if (const Node& proxy = node["proxy-url"]; !proxy.text.empty()) {
    config.proxy = Url::parse(proxy.text, "");
    if (!config.proxy) cluster.refuse(proxy, "proxy-url must be an http://, https:// or socks5:// URL");
  }
  if (server->scheme != "https") return;
  const Material authorities = cluster.material("certificate-authority");
  config.authorities = authorities.read();
  config.authorities_file = authorities.file;
  config.server_name = node["tls-server-name"].text;
  config.insecure = node["insecure-skip-tls-verify"].is_true();
  if (config.insecure && !config.authorities.empty()) {
    cluster.refuse(node["insecure-skip-tls-verify"],
                   "insecure-skip-tls-verify contradicts the certificate authority; remove one");
  }
}

std::string to_json(const Node& node) {
  if (node.is_null()) return "null";
  if (node.type == Node::Type::scalar)
    return node.bare && !parse_json(node.text).is_null() ? node.text : http::json_string(node.text);
  const bool map = node.type == Node::Type::map;
  std::vector<std::string> parts;
  parts.reserve(node.children.size());
  for (const Node& child : node.children)
    parts.push_back((map ? http::json_string(child.key) + ':' : "") + to_json(child));
  return std::format("{}{}{}", map ? '{' : '[', net::joined(parts, ","), map ? '}' : ']');
}

std::string cluster_info(const Entry& cluster, const Config& config) {
  std::string fields = R"("server":)" + http::json_string(cluster.node["server"].text);
  const auto add = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) fields += std::format(R"(,"{}":{})", name, http::json_string(value));
  };
  add("tls-server-name", config.server_name);
  add("certificate-authority-data", net::base64_encode(config.authorities));
  add("proxy-url", cluster.node["proxy-url"].text);
  if (config.insecure) fields += R"(,"insecure-skip-tls-verify":true)";
  for (const Node& extension : cluster.node["extensions"].children) {
    if (extension["name"].text == "client.authentication.k8s.io/exec")
      fields += R"(,"config":)" + to_json(extension["extension"]);
  }
  return R"(,"cluster":{)" + fields + '}';
}

ExecPlugin read_exec(const Entry& user, const Entry& cluster, const Config& config) {
  const Node& exec = user.node["exec"];
  ExecPlugin plugin{exec["command"].text, {}, {}, exec["apiVersion"].text, exec["installHint"].text};
  if (plugin.command.empty()) user.refuse(exec, "exec has no command");
  if (plugin.api_version != "client.authentication.k8s.io/v1" &&
      plugin.api_version != "client.authentication.k8s.io/v1beta1") {
    user.refuse(exec["apiVersion"],
                "exec.apiVersion must be client.authentication.k8s.io/v1 or client.authentication.k8s.io/v1beta1");
  }
  if (exec["interactiveMode"].text == "Always") {
    user.refuse(exec["interactiveMode"],
                "the plugin demands a terminal, and is run without one; log in first, and use IfAvailable");
  }
  if (plugin.command.contains('/')) plugin.command = user.path(plugin.command);
  for (const Node& argument : exec["args"].children) plugin.arguments.push_back(argument.text);
  for (const Node& variable : exec["env"].children)
    plugin.environment.push_back(variable["name"].text + '=' + variable["value"].text);
  plugin.environment.push_back(std::format(
      R"(KUBERNETES_EXEC_INFO={{"apiVersion":"{}","kind":"ExecCredential","spec":{{"interactive":false{}}}}})",
      plugin.api_version, exec["provideClusterInfo"].is_true() ? cluster_info(cluster, config) : ""));
  return plugin;
}

User read_credentials(const Entry& entry, const Entry& cluster, const Config& config) {
  const Node& node = entry.node;
  User user{{node["token"].text},         node["username"].text,
            node["password"].text,        entry.material("client-certificate"),
            entry.material("client-key"), {}};
  if (!node["tokenFile"].text.empty()) {
    const std::string file = entry.path(node["tokenFile"].text);
    if (std::error_code error; user.token.empty() || fs::exists(file, error)) user.token = {.file = file};
  }
  if (user.certificate.empty() != user.key.empty()) entry.refuse(node, "client-certificate and client-key go together");
  if (!user.token.empty() || !user.username.empty() || !user.certificate.empty()) return user;
  if (!node["exec"].is_null()) {
    user.exec = read_exec(entry, cluster, config);
  } else if (const Node& provider = node["auth-provider"]; !provider.is_null()) {
    entry.refuse(provider, "auth-provider is not supported; use the exec plugin that replaces it");
  }
  return user;
}

void read_impersonation(const Entry& user, Config& config) {
  const auto add = [&](const std::string& name, const Node& value) {
    if (!http::is_field_value(value.text)) user.refuse(value, "this cannot be sent in a header");
    if (!value.text.empty()) config.impersonation.emplace_back(name, value.text);
  };
  add("Impersonate-User", user.node["as"]);
  add("Impersonate-Uid", user.node["as-uid"]);
  for (const Node& group : user.node["as-groups"].children) add("Impersonate-Group", group);
  for (const Node& extra : user.node["as-user-extra"].children) {
    for (const Node& value : extra.children) add("Impersonate-Extra-" + http::escape_component(extra.key), value);
  }
  if (!config.impersonation.empty() && user.node["as"].text.empty())
    user.refuse(user.node, "as-uid, as-groups and as-user-extra need `as`");
}

Config from_context(Merged& merged, const std::string& name) {
  const Node& context = merged.find("context", name).node;
  const Entry& cluster = merged.find("cluster", context["cluster"].text);
  Config config;
  config.origin = std::format("{}, context \"{}\"", merged.title(), name);
  config.ns = context["namespace"].text.empty() ? "default" : context["namespace"].text;
  read_cluster(cluster, config);
  if (!context["user"].text.empty()) {
    const Entry& user = merged.find("user", context["user"].text);
    // As with kubectl, a user's credentials are never sent in the clear.
    if (config.server.scheme == "https") config.user = read_credentials(user, cluster, config);
    read_impersonation(user, config);
  }
  return config;
}

Config from_pod(const std::string& folder) {
  const std::string host = net::environment("KUBERNETES_SERVICE_HOST");
  const auto server = Url::parse(net::bracketed(host) + ':' + net::environment("KUBERNETES_SERVICE_PORT"), "https");
  if (!server)
    throw std::runtime_error("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not a host and a port");
  if (std::error_code error; !fs::exists(folder + "/token", error)) {
    throw std::runtime_error(
        folder + "/token is missing; set automountServiceAccountToken: true on the pod, or give --kubeconfig");
  }
  Config config;
  config.origin = "the pod's service account";
  config.server = *server;
  config.in_cluster = true;
  config.authorities_file = folder + "/ca.crt";
  config.authorities = net::read_file(config.authorities_file);
  config.user.token.file = folder + "/token";
  config.ns = net::sole_line(net::read_file(folder + "/namespace"), folder + "/namespace");
  return config;
}

}  // namespace

std::string Material::read() const { return data.empty() && !file.empty() ? net::read_file(file) : data; }

Config load_config(const std::string& path, const std::string& context, std::string_view service_account) {
  Merged merged = read_files(path);
  const std::string name = context.empty() ? merged.current_context() : context;
  Config config;
  if (name.empty() && path.empty() && !net::environment("KUBERNETES_SERVICE_HOST").empty()) {
    config = from_pod(std::string(service_account));
  } else if (merged.empty()) {
    throw std::runtime_error("found no kubeconfig in KUBECONFIG or at ~/.kube/config; name one with --kubeconfig");
  } else if (name.empty()) {
    throw std::runtime_error(merged.title() + " has no current-context; choose one with --context");
  } else {
    config = from_context(merged, name);
  }
  if (!config.proxy) config.proxy = proxy_from_environment(config.server);
  if (config.user.token.empty() && config.user.username.empty()) {
    config.user.username = config.server.username;
    config.user.password = config.server.password;
  }
  return config;
}

}  // namespace fairlead::kube
