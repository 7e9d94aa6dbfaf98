#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ingress/finding.h"
#include "kube/objects.h"
#include "policy/policy.h"

namespace fairlead::ingress {

enum class BackendProtocol : uint8_t { unstated, http, https, grpc, grpcs, as_client, negotiated_tls };
enum class RuleType : uint8_t { unstated, prefix, exact, strip_prefix, strip_exact };
enum class ClientDemand : uint8_t { on, off, optional, optional_no_ca };

struct AuthSettings {
  std::string url;
  bool is_global = false;
  std::string request_fields_map;
  policy::ExternalAuth rest;
};

// What annotations and the global ConfigMap say, parsed, and with no object looked up yet.
// An Ingress starts from the ConfigMap's.
struct Settings {  // NOLINT(clang-analyzer-optin.performance.Padding): by topic, and short-lived
  using OptionalTemplate = std::optional<policy::Template>;

  bool any_applied = false;
  bool has_access_rule = false;  // among the Ingress's own annotations
  bool is_traefik = false;
  std::string closed;  // the first reason
  bool closes_host = false;
  std::string applied_directive;  // by the snippet that is being read

  bool use_regex = false;
  OptionalTemplate rewrite_target;
  OptionalTemplate forwarded_prefix;
  RuleType rule_type = RuleType::unstated;
  std::optional<std::string> prefix_replacement;
  std::vector<std::string> aliases;
  std::string default_backend;
  std::vector<int> error_statuses;

  BackendProtocol protocol = BackendProtocol::unstated;
  OptionalTemplate backend_host;
  bool service_upstream = false;
  bool prefers_fastest = false;
  OptionalTemplate hash_by;
  std::string backend_secret;
  bool verifies_backend = true;
  int backend_depth = -1;
  std::string backend_name;
  bool sends_backend_name = false;
  net::TlsParameters backend_tls;
  client::Persistence persistence;
  bool never_retries = false;
  net::Duration read_timeout{};
  net::Duration send_timeout{};
  uint64_t max_body = 0;

  bool passthrough = false;
  bool ssl_redirect = true;
  bool force_ssl_redirect = false;
  bool port_in_redirects = false;
  std::string ciphers;
  OptionalTemplate app_root;
  OptionalTemplate permanent_redirect;
  int permanent_status = 301;
  OptionalTemplate temporal_redirect;
  int temporal_status = 302;
  bool www_redirect = false;
  std::optional<policy::Template> location_from;
  OptionalTemplate location_to;

  AuthSettings auth;
  bool uses_global_auth = true;
  bool basic_auth = false;
  std::string auth_secret;
  bool auth_secret_is_map = false;
  std::string realm;
  bool satisfy_any = false;
  std::string client_secret;
  ClientDemand client_demand = ClientDemand::on;
  policy::ClientCertificate client_certificate;
  std::optional<std::vector<net::Cidr>> allowed;
  std::vector<net::Cidr> denied;
  policy::Limits limits;

  bool enable_cors = false;
  policy::Cors cors{
      .origins = {"*"},
      .methods = "GET, PUT, POST, DELETE, PATCH, OPTIONS",
      .headers =
          "DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization",
      .max_age = "1728000"};
  bool sticky = false;
  policy::Affinity affinity{"INGRESSCOOKIE", ""};
  std::string cookie_path;
  bool is_canary = false;
  policy::Canary canary;

  std::string response_fields_map;
  std::optional<policy::Substitution> cookie_domain_change;
  std::optional<policy::Substitution> cookie_path_change;
  bool access_log = true;

  // Only the ConfigMap sets these.
  std::vector<net::Cidr> blocked;
  std::vector<std::string> paths_without_auth{"/.well-known/acme-challenge"};
  std::vector<std::string> paths_without_redirect{"/.well-known/acme-challenge"};
  int https_redirect_status = 308;
  bool hsts = true;
  uint64_t hsts_max_age = 31536000;
  bool hsts_subdomains = true;
  bool hsts_preload = false;
  net::TlsParameters tls;
  bool trusts_forwarded = false;
  bool trusts_address = false;
  std::string address_field = "X-Forwarded-For";
  bool full_forwarded_for = false;
  bool expects_proxy_header = false;
  std::optional<std::vector<net::Cidr>> proxies;
  std::string global_fields_map;
  policy::FieldList response_fields;
  std::vector<std::pair<std::string, policy::Template>> variable_response_fields;
};

// Closes the routes that `settings` covers, and says why.
void close(Settings& settings, Findings& findings, std::string_view subject, std::string_view why);

// Each adds one finding for each key that is meant for an Ingress controller. `in_nginx_class` is asked only if need
// be.
void read_annotations(const kube::Pairs& annotations, const std::function<bool()>& in_nginx_class, Settings& settings,
                      Findings& findings);
void read_config_map(const kube::Pairs& data, Settings& settings, Findings& findings);

}  // namespace fairlead::ingress
