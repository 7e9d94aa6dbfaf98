#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "kube/url.h"

namespace fairlead::kube {

// A credential, given in place or as a file that may be replaced.
struct Material {
  bool empty() const { return data.empty() && file.empty(); }
  // Throws std::runtime_error.
  std::string read() const;

  std::string data{};
  std::string file{};  // if there is no data
};

struct ExecPlugin {
  std::string command;
  std::vector<std::string> arguments;
  std::vector<std::string> environment;  // NAME=VALUE, KUBERNETES_EXEC_INFO included
  std::string api_version;
  std::string install_hint;
};

struct User {
  Material token;
  std::string username;
  std::string password;
  Material certificate;
  Material key;
  std::optional<ExecPlugin> exec;
};

// How to reach one cluster, and as whom.
struct Config {
  std::string origin;  // for messages: the file and the context, or the pod's service account
  Url server;
  std::optional<Url> proxy;
  std::string authorities;       // PEM; empty for the system's
  std::string authorities_file;  // that they were read from, if any
  bool insecure = false;
  bool in_cluster = false;  // it is the pod's service account
  std::string server_name;  // to verify, if it is not the URL's host
  User user;
  std::vector<std::pair<std::string, std::string>> impersonation;  // header fields
  std::string ns;                                                  // the context's or the pod's
};

inline constexpr std::string_view kServiceAccountFolder = "/var/run/secrets/kubernetes.io/serviceaccount";

// Finds the cluster as kubectl does: `path`, KUBECONFIG, ~/.kube/config, and then the pod's service account.
// Both arguments may be empty. Throws std::runtime_error.
Config load_config(const std::string& path, const std::string& context,
                   std::string_view service_account = kServiceAccountFolder);

}  // namespace fairlead::kube
