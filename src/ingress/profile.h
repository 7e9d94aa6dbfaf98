#pragma once

#include <memory>

#include "ingress/backends.h"

namespace fairlead::ingress {

// The global ConfigMap, as read.
struct Defaults {
  Settings settings{};
  std::string hsts{};
  bool is_read = false;
  bool from_cluster = false;
  bool closes_tcp = false;
  uint32_t version = 0;
};

// All that an Ingress's annotations come to, with their Secrets read. Ingresses that say the same share one.
struct Profile {  // NOLINT(clang-analyzer-optin.performance.Padding): by topic, and shared
  bool is_closed() const { return !policy.closed.empty(); }
  bool judges_clients() const { return client_certificate || !client_problem.empty(); }
  // Whether it has a kind of access rule that `other` lacks. `client_rule` is the one that the host gives `other`.
  bool demands_more_than(const Profile& other, const Profile* client_rule = nullptr) const;
  bool requires_client_certificate() const {
    return !client_problem.empty() ||
           (client_certificate && client_certificate->demand == policy::ClientCertificate::Demand::required);
  }

  uint32_t id = 0;  // never reused, and never zero
  Findings findings;
  bool is_plain = false;  // `policy` does nothing
  bool is_protected = false;
  bool denies = false;  // apart from `block-cidrs`
  bool has_own_auth_service = false;
  bool names_route = false;  // `policy` needs fill_in()
  policy::Policy policy;     // before what depends on the path and the host
  Approach approach;

  bool use_regex = false;
  std::string rewrite_target;
  RuleType rule_type = RuleType::unstated;
  std::optional<std::string> prefix_replacement;
  bool redirects_if_tls = true;
  bool redirects_always = false;
  policy::HttpsRedirect https_redirect;
  std::optional<policy::Affinity> affinity;
  std::string cookie_path;
  std::optional<policy::Canary> canary;  // with no backend

  // These reach beyond the Ingress's own paths.
  bool closes_host = false;
  bool passthrough = false;
  bool www_redirect = false;
  std::vector<std::string> aliases;
  std::string ciphers;
  std::optional<policy::Template> app_root;
  std::shared_ptr<const policy::ClientCertificate> client_certificate;
  std::string client_problem;  // why there is none, though one was asked for
};

// The class that an Ingress names, in either way.
std::string_view class_of(const kube::Ingress& ingress);

void fill_in(policy::Policy& policy, const policy::RouteNames& names);

std::shared_ptr<const Profile> make_profile(const kube::Ingress& ingress, const Defaults& defaults, Lookup& lookup);

}  // namespace fairlead::ingress
