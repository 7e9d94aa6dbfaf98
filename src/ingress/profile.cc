#include "ingress/profile.h"

#include <format>
#include <stdexcept>

#include "ingress/keys.h"
#include "ingress/values.h"
#include "policy/limiter.h"

namespace fairlead::ingress {
namespace {

std::string annotation_key(std::string_view name) { return std::format("{}{}", kNginxPrefix, name); }

template <typename Visit>
void visit_templates(policy::Policy& policy, policy::ExternalAuth* auth, Visit visit) {
  const auto visit_any = [&](auto&... optionals) { ((optionals ? visit(*optionals) : void()), ...); };
  visit_any(policy.rewrite, policy.forwarded_prefix, policy.backend_host, policy.hash_by);
  for (auto* redirect : {&policy.root_redirect, &policy.redirect}) {
    if (*redirect) visit((*redirect)->location);
  }
  for (auto* change : {&policy.location, &policy.cookie_domain, &policy.cookie_path}) {
    if (!*change) continue;
    visit((*change)->from);
    visit((*change)->to);
  }
  for (auto& field : policy.variable_response_fields) visit(field.second);
  if (!auth) return;
  visit(auth->authority);
  visit(auth->target);
  visit_any(auth->request_redirect, auth->sign_in, auth->cache_key);
  for (auto& field : auth->extra_request_fields) visit(field.second);
}

class Builder {
 public:
  Builder(const kube::Ingress& ingress, const Defaults& defaults, Lookup& lookup)
      : ingress_(ingress), defaults_(defaults), lookup_(lookup), settings_(defaults.settings) {}

  std::shared_ptr<const Profile> build() {
    read();
    add_approach();
    add_redirects();
    add_access_rules();
    add_error_backends();
    add_response_changes();
    add_host_wishes();
    if (settings_.is_canary) mark_inherited();
    policy_.closed = settings_.closed;
    if (policy_.closed.empty() && !profile_.client_problem.empty()) policy_.closed_status = 403;
    if (policy_.closed.empty()) policy_.closed = profile_.client_problem;
    profile_.is_plain = !settings_.any_applied && !profile_.is_closed();
    profile_.is_protected = settings_.has_access_rule;
    profile_.names_route = profile_.app_root && profile_.app_root->names_route();
    visit_templates(policy_, auth_.get(), [this](auto& text) { profile_.names_route |= text.names_route(); });

    recipe_.add(defaults_.version, profile_.approach.untrusted, settings_.is_traefik, lookup_.contents().bytes());
    for (const Finding& finding : profile_.findings) recipe_.add(finding.verdict, finding.subject, finding.detail);
    return pool().share<Profile>(std::move(recipe_), [this] {
      profile_.id = ++lookup_.resources().profiles_made;
      return std::make_shared<Profile>(std::move(profile_));
    });
  }

 private:
  Pool& pool() { return lookup_.resources().pool; }

  // Replaces the finding that the annotation was applied.
  void amend(Verdict verdict, const std::string& subject, std::string_view detail) {
    std::erase_if(profile_.findings,
                  [&](const Finding& each) { return each.verdict == Verdict::applied && each.subject == subject; });
    profile_.findings.emplace_back(verdict, subject, detail);
  }

  template <typename Step>
  void or_close(const std::string& subject, Step step) {
    try {
      step();
    } catch (const std::exception& error) {
      amend(Verdict::closed, subject, error.what());
      if (settings_.closed.empty()) settings_.closed = profile_.findings.back().text();
    }
  }

  policy::FieldList fields_from(std::string_view config_map) {
    policy::FieldList fields = fields_in(lookup_.config_map(config_map));
    size_t size = 0;
    for (const auto& [name, value] : fields) size += name.size() + value.size();
    if (ingress_.is_too_much_for_each_path(size)) {
      throw std::runtime_error("its headers come to more than 64 MiB when repeated for each path; split the Ingress");
    }
    return fields;
  }

  bool in_nginx_class() {
    if (class_of(ingress_) == "nginx") return true;
    const kube::IngressClass* declared = lookup_.ingress_class(class_of(ingress_));
    return declared && declared->controller.view() == "k8s.io/ingress-nginx";
  }

  void read() {
    if (!settings_.closed.empty()) profile_.findings.emplace_back(Verdict::closed, "--configmap", settings_.closed);
    if (!ingress_.problem.empty()) close(settings_, profile_.findings, "malformed", ingress_.problem);
    if (!ingress_.old_api_version.empty()) {
      close(settings_, profile_.findings, ingress_.old_api_version,
            "Kubernetes no longer serves it. Write apiVersion: networking.k8s.io/v1, give each path a pathType, and "
            "turn serviceName and servicePort into service.name and service.port, and spec.backend into "
            "spec.defaultBackend; `kubectl convert -f FILE` does all this");
    }
    settings_.is_traefik = class_of(ingress_) == "traefik";
    read_annotations(ingress_.annotations, [this] { return in_nginx_class(); }, settings_, profile_.findings);
    for (const Finding& finding : profile_.findings) {
      if (const kube::Text* value = ingress_.annotations.find(finding.subject)) recipe_.add(finding.subject, *value);
    }
  }

  void add_approach() {
    Approach& approach = profile_.approach;
    approach = {.protocol = settings_.protocol,
                .untrusted = ingress_.origin.from_cluster(),
                .is_traefik = settings_.is_traefik,
                .by_cluster_ip = settings_.service_upstream,
                .prefers_fastest = settings_.prefers_fastest};
    client::Persistence& tries = settings_.persistence;
    if (settings_.never_retries) tries.most_tries = 1;
    Recipe recipe(tries.connect_timeout.count(), tries.retry_within.count(), tries.most_tries);
    for (const int status : tries.retried_statuses) recipe.add(status);
    if (recipe.bytes().find_first_not_of('\0') != std::string::npos) {
      approach.persistence =
          pool().share<client::Persistence>(recipe, [&] { return std::make_shared<client::Persistence>(tries); });
    }
    if (!settings_.backend_secret.empty()) {
      or_close(annotation_key("proxy-ssl-secret"), [&] { add_backend_tls(lookup_, settings_, approach); });
      using enum BackendProtocol;
      if (approach.protocol == unstated || approach.protocol == http || approach.protocol == grpc)
        profile_.findings.emplace_back(Verdict::notice, annotation_key("proxy-ssl-secret"),
                                       "it does not turn TLS on; backend-protocol does");
    }
    policy_.backend_host = settings_.backend_host;
    policy_.hash_by = settings_.hash_by;
    policy_.max_body = settings_.max_body;
    policy_.read_timeout = settings_.read_timeout;
    policy_.send_timeout = settings_.send_timeout;
    if (settings_.sticky) profile_.affinity = settings_.affinity;
    profile_.cookie_path = settings_.cookie_path;
    if (settings_.is_canary) profile_.canary = settings_.canary;
  }

  void add_redirects() {
    profile_.use_regex = settings_.use_regex;
    profile_.rule_type = settings_.rule_type;
    profile_.prefix_replacement = settings_.prefix_replacement;
    profile_.redirects_if_tls = settings_.ssl_redirect;
    profile_.redirects_always = settings_.force_ssl_redirect;
    profile_.https_redirect.status = settings_.https_redirect_status;
    if (settings_.port_in_redirects) profile_.https_redirect.port = lookup_.resources().options.https_port;
    if (const auto& target = settings_.rewrite_target) {
      const std::string& text = target->text();
      profile_.rewrite_target = text;
      if (text.starts_with("http://") || text.starts_with("https://") || text.starts_with("$scheme")) {
        policy_.redirect = {.location = *target, .keeps_query = true};
      } else {
        policy_.rewrite = target;
        policy_.forwarded_prefix = settings_.forwarded_prefix;
      }
    }
    if (const auto& url = settings_.permanent_redirect) policy_.redirect = {*url, settings_.permanent_status};
    if (const auto& url = settings_.temporal_redirect) policy_.redirect = {*url, settings_.temporal_status};
  }

  void add_access_rules() {
    policy_.allowed = settings_.allowed;
    policy_.denied = settings_.denied;
    profile_.denies = !settings_.denied.empty();
    policy_.denied.insert(policy_.denied.end(), settings_.blocked.begin(), settings_.blocked.end());
    policy_.satisfy_any = settings_.satisfy_any;
    if (policy::Limits& limits = settings_.limits; limits.per_second || limits.per_minute || limits.concurrent) {
      limits.zone = policy::zone_named(ingress_.key().text());
      recipe_.add(limits.zone);
      policy_.limits = std::make_shared<policy::Limits>(limits);
    }
    if (settings_.basic_auth) or_close(annotation_key("auth-secret"), [this] { add_basic_auth(); });
    const AuthSettings& auth = settings_.auth;
    profile_.has_own_auth_service = !auth.url.empty() && !auth.is_global;
    if (!auth.url.empty() && (!auth.is_global || settings_.uses_global_auth)) {
      or_close(auth.is_global ? "global-auth-url" : annotation_key("auth-url"), [this] { add_external_auth(); });
    }
    if (!settings_.client_secret.empty() && settings_.client_demand != ClientDemand::off) {
      // The demand covers the whole host, and must not do so with a part missing.
      const auto bad_part = std::ranges::find_if(profile_.findings, [](const Finding& each) {
        return each.verdict == Verdict::closed && each.subject.view().starts_with(annotation_key("auth-tls-"));
      });
      if (bad_part != profile_.findings.end()) {
        profile_.client_problem = bad_part->text();
        return;
      }
      try {
        add_client_certificate();
      } catch (const std::exception& error) {
        amend(Verdict::closed, annotation_key("auth-tls-secret"), error.what());
        profile_.client_problem = profile_.findings.back().text();
      }
    }
  }

  void add_basic_auth() {
    if (settings_.auth_secret.empty())
      throw std::runtime_error("auth-type needs it, to name the Secret with the users");
    using Form = PasswordFile::Form;
    const PasswordFile& file = lookup_.password_file(
        settings_.auth_secret, settings_.auth_secret_is_map ? Form::key_for_each_user : Form::htpasswd);
    if (!file.hashes) throw std::runtime_error(file.problem);
    if (!file.problem.empty()) {
      profile_.findings.emplace_back(Verdict::unsupported,
                                     "Secret " + key_of(settings_.auth_secret, ingress_.ns).text(),
                                     file.problem + "; that user cannot log in");
    }
    policy_.basic_auth =
        std::make_shared<policy::BasicAuth>(policy::BasicAuth{settings_.realm, file.hashes, ingress_.ns.str()});
    recipe_.add(ingress_.ns, file.hashes.get());
  }

  // Given that it has a variable.
  bool lets_client_choose(std::string_view authority) const {
    const auto is_open = [](std::string_view host) { return host.empty() || host.starts_with('*'); };
    if (ingress_.rules.empty() || std::ranges::any_of(ingress_.rules, is_open, &kube::IngressRule::host) ||
        std::ranges::any_of(settings_.aliases, is_open)) {
      return true;
    }
    net::take_until(authority, '$');
    return std::ranges::any_of(values::split(authority, "$"), [](std::string_view variable) {
      if (variable.starts_with('{')) variable.remove_prefix(1);
      variable = variable.substr(0, variable.find_first_of("}.:-"));
      return variable != "host" && variable != "http_host" && variable != "best_http_host" &&
             variable != "server_name" && variable != "server_port";
    });
  }

  void add_external_auth() {
    auto auth = std::make_shared<policy::ExternalAuth>(settings_.auth.rest);
    const values::Url url = values::url(settings_.auth.url);
    const std::string authority = auth->authority.filled_in({ingress_.ns, ingress_.name, {}, {}}).text();
    const std::string per_request = auth->authority.filled_in({"a", "a", "a", "1"}).text();
    if (!authority.contains('$')) {
      const bool untrusted = settings_.auth.is_global ? defaults_.from_cluster : ingress_.origin.from_cluster();
      auth->service = resolve_server(lookup_, authority, url.secure, untrusted);
    } else if (per_request.contains('$') && lets_client_choose(per_request)) {
      throw std::runtime_error(
          "a client could choose the auth service, by its Host or another variable; name the service in full");
    } else if (url.secure) {
      auth->variable_host_trust = lookup_.resources().system_trust();
    }
    if (const std::string& map = settings_.auth.request_fields_map; !map.empty()) {
      for (auto& [name, value] : fields_from(map)) {
        auth->extra_request_fields.emplace_back(name, policy::Template(value));
      }
    }
    recipe_.add(auth->service.get());
    policy_.external_auth = auth_ = std::move(auth);
  }

  void add_client_certificate() {
    using Demand = policy::ClientCertificate::Demand;
    const kube::Secret& secret = lookup_.secret(settings_.client_secret);
    const std::string_view authorities = entry_of(secret, "ca.crt");
    const kube::Text* listed = secret.data.find("ca.crl");
    const std::string_view revocations = listed ? listed->view() : "";
    auto rule = std::make_shared<policy::ClientCertificate>(settings_.client_certificate);
    rule->authorities = pool().share<net::ClientAuthorities>(Recipe(authorities, revocations), [&] {
      return std::make_shared<net::ClientAuthorities>(authorities, revocations);
    });
    if (settings_.client_demand == ClientDemand::optional) rule->demand = Demand::optional;
    if (settings_.client_demand == ClientDemand::optional_no_ca) rule->demand = Demand::optional_unverified;
    profile_.client_certificate = std::move(rule);
  }

  void add_error_backends() {
    const auto first_port_of = [&](const kube::Key& key, bool untrusted) {
      return resolve_service(lookup_, key.ns, {key.name, {}}, {.untrusted = untrusted});
    };
    if (!settings_.default_backend.empty()) {
      const kube::Key key = key_of(settings_.default_backend, ingress_.ns);
      const Resolved own = key.ns == ingress_.ns ? first_port_of(key, ingress_.origin.from_cluster())
                                                 : Resolved{.remark = "the Service is in another namespace"};
      if (!own.backend)
        amend(Verdict::unsupported, annotation_key("default-backend"), own.remark + ", so it is ignored");
      policy_.fallback = own.backend;
    }
    policy::BackendPointer pages = policy_.fallback;
    if (!settings_.error_statuses.empty()) {
      const std::string& common = lookup_.resources().options.default_backend_service;
      if (!pages && !common.empty()) pages = first_port_of(key_of(common), false).backend;
      if (pages) {
        policy_.error_pages = std::make_shared<policy::ErrorPages>(policy::ErrorPages{settings_.error_statuses, pages});
      } else {
        amend(Verdict::unsupported, annotation_key("custom-http-errors"),
              "it is ignored without a working default-backend or --default-backend-service");
      }
    }
    recipe_.add(pages.get());
  }

  void add_response_changes() {
    if (settings_.enable_cors) policy_.cors = std::make_shared<policy::Cors>(settings_.cors);
    policy_.response_fields = settings_.response_fields;
    policy_.variable_response_fields = settings_.variable_response_fields;
    if (!settings_.response_fields_map.empty()) {
      or_close(annotation_key("custom-headers"), [this] {
        for (auto& field : fields_from(settings_.response_fields_map)) {
          const auto is_same = [&](const auto& global) { return net::equals_nocase(global.first, field.first); };
          std::erase_if(policy_.response_fields, is_same);
          std::erase_if(policy_.variable_response_fields, is_same);
          policy_.response_fields.push_back(std::move(field));
        }
      });
    }
    if (settings_.location_from && !settings_.location_from->text().empty() && settings_.location_to &&
        settings_.location_to->text() != "off") {
      policy_.location = {*settings_.location_from, *settings_.location_to};
    }
    policy_.cookie_domain = settings_.cookie_domain_change;
    policy_.cookie_path = settings_.cookie_path_change;
    policy_.access_log = settings_.access_log;
  }

  void mark_inherited() {
    for (Finding& finding : profile_.findings) {
      const auto is_about = [&](std::string_view start) {
        return finding.subject.view().starts_with(annotation_key(start));
      };
      const std::string_view own[] = {"canary", "affinity", "session-cookie", "load-balance", "upstream-hash-by"};
      if (finding.verdict == Verdict::applied && std::ranges::none_of(own, is_about)) {
        finding = {Verdict::needless, finding.subject, "a canary gets this from the main Ingress"};
      }
    }
  }

  void add_host_wishes() {
    profile_.closes_host = settings_.closes_host;
    profile_.www_redirect = settings_.www_redirect;
    profile_.aliases = settings_.aliases;
    profile_.ciphers = settings_.ciphers;
    profile_.app_root = settings_.app_root;
    if (!settings_.passthrough) return;
    if (!lookup_.resources().options.enable_ssl_passthrough) {
      amend(Verdict::unsupported, annotation_key("ssl-passthrough"),
            "it has no effect without --enable-ssl-passthrough");
      return;
    }
    profile_.passthrough = true;
    or_close(annotation_key("ssl-passthrough"), [this] {
      if (policy_.basic_auth || policy_.limits || profile_.judges_clients() || (auth_ && !settings_.auth.is_global)) {
        throw std::runtime_error("authentication and limits cannot be applied to TLS that is not opened");
      }
      if (auth_) {
        throw std::runtime_error(
            "global-auth-url cannot be applied to TLS that is not opened; enable-global-auth: \"false\" exempts it");
      }
    });
  }

  const kube::Ingress& ingress_;
  const Defaults& defaults_;
  Lookup& lookup_;
  Settings settings_;
  Profile profile_;
  policy::Policy& policy_ = profile_.policy;
  std::shared_ptr<policy::ExternalAuth> auth_;
  Recipe recipe_;
};

}  // namespace

std::string_view class_of(const kube::Ingress& ingress) {
  const kube::Text* annotated = ingress.annotations.find("kubernetes.io/ingress.class");
  return ingress.class_name.empty() && annotated ? *annotated : ingress.class_name;
}

bool Profile::demands_more_than(const Profile& other, const Profile* client_rule) const {
  const Profile& judge = client_rule ? *client_rule : other;
  return is_protected &&
         (!other.is_protected || (judges_clients() && !judge.judges_clients()) ||
          (requires_client_certificate() && !judge.requires_client_certificate()) ||
          (policy.basic_auth && !other.policy.basic_auth) || (has_own_auth_service && !other.policy.external_auth) ||
          (policy.allowed && !other.policy.allowed) || (denies && !other.denies));
}

void fill_in(policy::Policy& policy, const policy::RouteNames& names) {
  const auto auth = policy.external_auth ? std::make_shared<policy::ExternalAuth>(*policy.external_auth) : nullptr;
  visit_templates(policy, auth.get(), [&names](policy::Template& text) {
    if (text.names_route()) text = text.filled_in(names);
  });
  policy.external_auth = auth;
}

std::shared_ptr<const Profile> make_profile(const kube::Ingress& ingress, const Defaults& defaults, Lookup& lookup) {
  return Builder(ingress, defaults, lookup).build();
}

}  // namespace fairlead::ingress
