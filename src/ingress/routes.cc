#include "ingress/routes.h"

#include <format>
#include <stdexcept>

#include "http/escapes.h"
#include "http/path.h"

namespace fairlead::ingress {
namespace {

using Match = proxy::Route::Match;

std::string route_name(const Entry& entry, std::string_view path) {
  return std::format("{}/{} {}", entry.key.ns.view(), entry.key.name.view(), path);
}

// The entry depends on the Service already, so the lookup is not kept.
policy::BackendPointer backend_of(const Entry& entry, const Path& path, const Approach& approach,
                                  Resources& resources) {
  Lookup lookup(resources, entry.key.ns);
  return resolve_service(lookup, entry.key.ns, path.backend, approach).backend;
}

bool is_written(const Path& path) { return path.kind != Path::Kind::unmatched && path.kind != Path::Kind::app_root; }

bool is_rewritten(const Profile& profile, const Path& path) {
  return is_written(path) && !profile.rewrite_target.empty() && path.text != profile.rewrite_target;
}

std::shared_ptr<const std::string> replacement_for(const Profile& profile, const Path& path) {
  if (!is_written(path)) return nullptr;
  if (profile.prefix_replacement) return std::make_shared<std::string>(*profile.prefix_replacement);
  const bool strips = profile.rule_type == RuleType::strip_prefix || profile.rule_type == RuleType::strip_exact;
  return strips && path.text.view() != "/" ? std::make_shared<std::string>() : nullptr;
}

bool starts_with_any(std::string_view path, const std::vector<std::string>& prefixes) {
  return std::ranges::any_of(prefixes, [path](const std::string& prefix) { return path.starts_with(prefix); });
}

// As requests are read.
std::string decoded(std::string_view path) {
  const std::string rooted = (path.starts_with('/') ? "" : "/") + std::string(path);
  return http::is_plain_path(rooted) ? rooted : http::readings_of(http::resolve_dot_segments(rooted))[0].path;
}

// Throws std::invalid_argument.
void set_match(const Placement& placement, Pool& pool, proxy::Route& route) {
  const Path& path = placement.path;
  if (path.kind == Path::Kind::unmatched) return;
  route.replacement = replacement_for(*placement.entry.profile, path);
  if (placement.regex && is_written(path) && !route.replacement) {
    route.regex = pool.share<policy::Regex>(
        Recipe(path.text), [&] { return std::make_shared<policy::Regex>(path.text, policy::Regex::Use::path); });
    route.match = Match::regex;
    route.path = path.text.str();
    return;
  }
  if (!path.text.view().starts_with('/')) throw std::invalid_argument("a path must start with /");
  route.path = decoded(path.text);
  if (path.kind == Path::Kind::prefix) {
    if (route.path.ends_with('/')) route.path.pop_back();
  } else {
    route.match = path.kind == Path::Kind::text ? Match::text : Match::exact;
  }
}

// The ways in which one route's policy differs from its profile's.
class Variant {
 public:
  Variant(const Placement& placement, const proxy::Route& route, const Defaults& defaults, Resources& resources)
      : placement_(placement), profile_(*placement.entry.profile), defaults_(defaults), pool_(resources.pool) {
    const Path& path = placement.path;
    const Settings& global = defaults.settings;
    rewrites_ = is_rewritten(profile_, path);
    replaces_ = route.replacement && profile_.prefix_replacement;
    is_root_ = path.kind == Path::Kind::app_root;
    skips_auth_ = starts_with_any(path.text, global.paths_without_auth);
    is_acme_challenge_ = skips_auth_ && path.text.view().starts_with(policy::kAcmeChallenges);
    redirects_ = (profile_.redirects_always || (profile_.redirects_if_tls && placement.tls)) &&
                 !starts_with_any(path.text, global.paths_without_redirect);
    const bool is_literal = route.match != Match::regex && path.text.view().starts_with('/') &&
                            std::ranges::none_of(path.text.view(), [](char c) { return c <= ' ' || c == ';'; });
    if (profile_.affinity || placement.canary) {
      cookie_path_ = is_literal ? path.text.view() : "/";
      const auto* service = resources.store.find<kube::Service>(placement.entry.key.ns, path.backend.service);
      if (service) cookie_key_ = service->uid_hash;
    }
    Approach approach = profile_.approach;
    if (placement.canary) {
      approach.untrusted |= placement.canary->profile->approach.untrusted;
      approach.prefers_fastest = placement.canary->profile->approach.prefers_fastest;
      canary_backend_ = backend_of(*placement.canary, *placement.canary_path, approach, resources);
      if (std::exchange(approach.protocol, BackendProtocol::https) == BackendProtocol::as_client)
        secure_canary_backend_ = backend_of(*placement.canary, *placement.canary_path, approach, resources);
    }
    if (profile_.approach.protocol == BackendProtocol::as_client) {
      approach = profile_.approach;
      approach.protocol = BackendProtocol::https;
      secure_backend_ = backend_of(placement.entry, path, approach, resources);
    }
  }

  std::shared_ptr<const policy::Policy> share() const {
    const Circumstances around = placement_.circumstances();
    if (profile_.is_plain && !canary_backend_ && around == Circumstances{.regex = around.regex}) return nullptr;
    Recipe recipe(profile_.id, defaults_.version, around.client_rule, around.closed_by, around.tls, rewrites_,
                  replaces_, is_root_, skips_auth_, is_acme_challenge_, redirects_, cookie_path_, cookie_key_,
                  canary_backend_.get(), secure_canary_backend_.get(), secure_backend_.get());
    if (canary_backend_) recipe.add(placement_.canary->profile->id);
    if (profile_.policy.error_pages || profile_.names_route) {
      recipe.add(placement_.entry.key.text(), text_of(placement_.path.backend));
    }
    return pool_.share<policy::Policy>(std::move(recipe), [this] { return make(); });
  }

 private:
  std::shared_ptr<policy::Policy> make() const {
    auto policy = std::make_shared<policy::Policy>(profile_.policy);
    add_host_rules(*policy);
    if (redirects_) policy->https_redirect = profile_.https_redirect;
    if (is_root_ && profile_.app_root) policy->root_redirect = {*profile_.app_root};
    if (skips_auth_) {
      policy->basic_auth = nullptr;
      if (const auto auth = std::exchange(policy->external_auth, nullptr)) {
        for (const std::string& name : auth->copied_fields)
          if (!http::is_framing(name)) policy->request_edits.push_back({policy::FieldEdit::Action::remove, name});
      }
    }
    policy->spares_plaintext = is_acme_challenge_;
    if (!rewrites_) {
      policy->rewrite.reset();
      policy->forwarded_prefix.reset();
    }
    policy->tell_replaced_path = replaces_;
    policy->secure_backend = secure_backend_;
    if (const auto affinity = affinity_of(profile_)) policy->affinity = std::make_shared<policy::Affinity>(*affinity);
    if (canary_backend_) add_canary(*placement_.canary->profile, *policy);
    if (policy->error_pages) describe_route_to_error_pages(*policy);
    if (profile_.names_route) {
      const kube::Key& key = placement_.entry.key;
      fill_in(*policy, {key.ns, key.name, placement_.path.backend.service, service_port()});
    }
    return policy;
  }

  std::string service_port() const {
    const std::string backend = text_of(placement_.path.backend);
    return backend.substr(backend.find(':') + 1);
  }

  void add_host_rules(policy::Policy& policy) const {
    if (placement_.tls) policy.strict_transport_security = defaults_.hsts;
    if (policy.closed.empty() && placement_.closed_by) policy.closed = placement_.closed_by->policy.closed;
    if (!placement_.client_rule) return;
    policy.client_certificate = placement_.client_rule->client_certificate;
    if (policy.closed.empty() && !policy.client_certificate) {
      policy.closed = placement_.client_rule->client_problem;
      policy.closed_status = 403;
    }
  }

  std::optional<policy::Affinity> affinity_of(const Profile& profile) const {
    std::optional<policy::Affinity> affinity = profile.affinity;
    if (!affinity) return affinity;
    affinity->attributes.insert(0, "; Path=" + (profile.cookie_path.empty() ? cookie_path_ : profile.cookie_path));
    affinity->key = cookie_key_;
    return affinity;
  }

  void add_canary(const Profile& profile, policy::Policy& policy) const {
    auto canary = std::make_shared<policy::Canary>(profile.canary.value_or(policy::Canary{}));
    canary->backend = canary_backend_;
    canary->secure_backend = secure_canary_backend_;
    canary->affinity = affinity_of(profile);
    canary->hash_by = profile.policy.hash_by;
    policy.canary = std::move(canary);
  }

  void describe_route_to_error_pages(policy::Policy& policy) const {
    auto pages = std::make_shared<policy::ErrorPages>(*policy.error_pages);
    pages->fields = {{"X-Namespace", placement_.entry.key.ns.str()},
                     {"X-Ingress-Name", placement_.entry.key.name.str()},
                     {"X-Service-Name", placement_.path.backend.service.str()},
                     {"X-Service-Port", service_port()}};
    for (auto& [name, value] : pages->fields) value = http::percent_encode(value);
    policy.error_pages = std::move(pages);
  }

  const Placement& placement_;
  const Profile& profile_;
  const Defaults& defaults_;
  Pool& pool_;
  bool rewrites_;
  bool replaces_;
  bool is_root_;
  bool skips_auth_;
  bool is_acme_challenge_;
  bool redirects_;
  std::string cookie_path_;
  uint64_t cookie_key_ = 0;
  policy::BackendPointer canary_backend_;
  policy::BackendPointer secure_canary_backend_;
  policy::BackendPointer secure_backend_;
};

}  // namespace

Circumstances Placement::circumstances() const {
  return {client_rule ? client_rule->id : 0, closed_by ? closed_by->id : 0, regex, tls};
}

bool asks_for_regex(const Profile& profile, const Path& path) {
  return is_written(path) && (profile.use_regex || is_rewritten(profile, path));
}

void make_route(const Placement& placement, const Defaults& defaults, Resources& resources, Findings& findings) {
  const Entry& entry = placement.entry;
  Path& path = placement.path;
  const bool had_canary = path.route && path.route->policy && path.route->policy->canary;
  const bool is_current =
      path.route && path.route->created == placement.since && path.made_for == placement.circumstances();
  if (is_current && !placement.canary && !had_canary) return;

  auto route = std::make_shared<proxy::Route>();
  route->name = route_name(entry, path.kind == Path::Kind::unmatched ? "(default)" : path.text.view());
  route->ingress_fields = true;
  route->created = placement.since;
  route->is_protected = entry.profile->is_protected;
  try {
    set_match(placement, resources.pool, *route);
    route->backend = backend_of(entry, path, entry.profile->approach, resources);
    route->policy = Variant(placement, *route, defaults, resources).share();
    path.made_for = placement.circumstances();
  } catch (const std::invalid_argument& error) {
    findings.emplace_back(Verdict::broken, path.label(), error.what());
    path.made_for = {.closed_by = UINT32_MAX};  // so that it is tried, and found wanting, each time
    auto closed = std::make_shared<policy::Policy>();
    closed->closed = findings.back().text();
    route->policy = std::move(closed);
    route->match = Match::text;
    route->path = decoded(policy::literal_start_of(path.text));
    if (!entry.profile->is_protected) route = nullptr;
  }
  path.route = std::move(route);
}

proxy::RoutePointer make_passthrough_route(const Entry& entry, const Path& path, const Profile* closed_by,
                                           Resources& resources) {
  const policy::Policy& written = entry.profile->policy;
  auto policy = std::make_shared<policy::Policy>();
  policy->closed = closed_by ? closed_by->policy.closed : written.closed;
  policy->allowed = written.allowed;
  policy->denied = written.denied;
  Approach approach = entry.profile->approach;
  approach.protocol = BackendProtocol::http;
  auto route = std::make_shared<proxy::Route>();
  route->name = route_name(entry, "(passthrough)");
  if (policy->closed.empty()) route->backend = backend_of(entry, path, approach, resources);
  route->policy = std::move(policy);
  return route;
}

proxy::RoutePointer make_www_redirect(const Entry& entry, const kube::Text& target, const Defaults& defaults) {
  auto policy = std::make_shared<policy::Policy>();
  policy->redirect = {policy::Template(std::format("$scheme://{}$request_uri", target.view())),
                      defaults.settings.https_redirect_status};
  policy->denied = defaults.settings.blocked;
  auto route = std::make_shared<proxy::Route>();
  route->name = route_name(entry, "(www)");
  route->created = entry.created;
  route->policy = std::move(policy);
  return route;
}

}  // namespace fairlead::ingress
