#pragma once

#include <gtest/gtest.h>

#include <map>
#include <string>
#include <vector>

#include "ingress/translator.h"

namespace fairlead::ingress::testing {

// An Ingress with one rule. Its backend is the Service `app` of its namespace, unless it names another.
struct Spec {
  std::string name;  // `namespace/name`
  std::string path = "/";
  std::map<std::string, std::string> annotations{};  // without a `/` or a `.`, a key is ingress-nginx's
  uint32_t created = 0;
  kube::PathType type = kube::PathType::prefix;
  std::string host = "app.test";
  std::string service = "app";
  std::string tls_secret{};
};

kube::Ingress make_ingress(const Spec& spec);
// `tls.crt`, `tls.key` and `ca.crt` of a self-signed certificate.
std::map<std::string, std::string> key_pair(const std::string& host);

// A store and its translator. Objects come from a cluster, unless they are given as a manifest.
class World : public ::testing::Test {
 protected:
  // With a Service `app` in its namespace, if there is none yet.
  void add(const Spec& spec);
  void add_service(const std::string& name, const std::string& address = "10.0.0.1");
  void add_secret(const std::string& name, const std::map<std::string, std::string>& data);
  void set_config_map(const std::map<std::string, std::string>& data);
  void add_manifest(const std::string& yaml);

  // Applies what has changed. Those below do so too.
  Translator::News update();
  const proxy::RouteTable& table();
  // `url` may be a path on app.test.
  proxy::RoutePointer route(const std::string& url);
  // `namespace/name` of the Ingress that takes the request, or `none`.
  std::string owner(const std::string& url);
  std::string target(const std::string& url);
  const policy::Policy& policy(const std::string& url = "/");
  const client::Backend& backend(const std::string& url = "/");
  // Null if the name has no entry.
  const proxy::SecureHost* secure(const std::string& host = "app.test");
  // Those of one verdict, one to a line.
  std::string findings(const std::string& ingress, Verdict verdict);

  Options options;
  std::string cluster_ca;
  kube::Store store;
  std::unique_ptr<Translator> translator;

 private:
  std::string last_target_;
};

}  // namespace fairlead::ingress::testing
