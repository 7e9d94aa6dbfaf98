#include "ingress/host.h"

#include <fmt/format.h>

#include <unordered_map>

#include "ingress/keys.h"
#include "ingress/overlap.h"
#include "ingress/routes.h"

namespace fairlead::ingress {
namespace {

// What one namespace's Ingresses say about the host.
struct Tenant {
  int64_t since = INT64_MAX;
  bool regex = false;
  bool tls = false;
  const Entry* client_rule = nullptr;
  const Entry* closed_by = nullptr;
};

// The first that requires a certificate or, failing that, the first.
const Entry* stricter(const Entry* first, const Entry* second) {
  if (!first || !second) return first ? first : second;
  return !first->profile->requires_client_certificate() && second->profile->requires_client_certificate() ? second
                                                                                                          : first;
}

// The Ingress whose rule, or else whose alias, has the first claim to the host. Null if there is none.
const Entry* first_to_route(const std::vector<Entry*>& entries, const kube::Text& host) {
  for (const Entry* entry : entries) {
    if (entry->has_rule_for(host)) return entry;
  }
  for (const Name::Use use : {Name::Use::alias, Name::Use::www}) {
    const auto is_it = [&](const Name& name) { return name.host == host && name.use == use; };
    for (const Entry* entry : entries) {
      if (std::ranges::any_of(entry->names, is_it)) return entry;
    }
  }
  return nullptr;
}

class Merger {
 public:
  explicit Merger(const HostInputs& inputs) : in_(inputs) {}

  HostOutcome merge() {
    survey();
    add_certificate();
    if (!ruling_.empty() || (in_.name.empty() && in_.common_default)) {
      add_tls_wishes();
      add_routes();
    }
    add_aliases();
    for (const auto& [place, canary] : canaries_) {
      if (!canary.used)
        note(canary, Verdict::broken, "no other Ingress of the namespace has this host and path, as a canary needs");
    }
    offer_authorities();
    net::TlsOffer& offer = secure_.offer;
    // If its owner lists it with no certificate, it gets the default one, and not one that is given for a wildcard.
    if (has_tls_ || offer.certificate || offer.client_authorities || !offer.ciphers.empty() || secure_.passthrough) {
      if (!offer.certificate && !owner_lists_tls()) offer.certificate = wildcard_certificate();
      outcome_.secure = std::make_shared<proxy::SecureHost>(std::move(secure_));
    }
    return std::move(outcome_);
  }

 private:
  struct Canary {
    const Entry* entry;
    const Path* path;
    bool used = false;
  };
  using CanaryPlace = std::tuple<std::string_view, std::string_view, Path::Kind>;

  void note(const Canary& canary, Verdict verdict, std::string_view detail) {
    outcome_.findings[canary.entry].emplace_back(verdict, canary.path->label(), detail);
  }

  void note(const Entry* entry, Verdict verdict, std::string_view annotation, std::string_view detail) {
    outcome_.findings[entry].emplace_back(verdict, fmt::format("{}{}", kNginxPrefix, annotation), detail);
  }

  std::string_view label() const { return in_.name.empty() ? "*" : in_.name.view(); }

  template <typename Visit>
  void for_each_path(Entry* entry, Visit visit) const {
    for (Path& path : entry->paths) {
      if (path.host == in_.name) visit(path);
    }
  }

  template <typename Visit>
  void for_each_name(Name::Use use, Visit visit) const {
    for (const Entry* entry : in_.entries) {
      for (const Name& name : entry->names) {
        if (name.host == in_.name && name.use == use) visit(entry, name);
      }
    }
  }

  // Whether it was here before every other namespace, so that what it says of the whole host breaks nobody's routes.
  bool came_first(const Entry* entry) const {
    if (ruling_.empty()) return true;
    return entry->key.ns == ruling_[0]->key.ns && (!first_guest_ || entry->created < first_guest_->created);
  }

  void survey() {
    for (Entry* entry : in_.entries) {
      const Profile& profile = *entry->profile;
      if (profile.canary) for_each_path(entry, [&](const Path& path) { add_canary({entry, &path}); });
      if (!entry->has_rule_for(in_.name)) continue;
      ruling_.push_back(entry);
      if (!first_guest_ && entry->key.ns != ruling_[0]->key.ns) first_guest_ = entry;
      Tenant& tenant = tenants_[entry->key.ns];
      tenant.since = std::min(tenant.since, entry->created);
      for_each_path(entry, [&](const Path& path) { tenant.regex |= asks_for_regex(profile, path); });
      if (profile.closes_host && !tenant.closed_by) tenant.closed_by = entry;
      if (profile.judges_clients()) {
        tenant.client_rule = stricter(tenant.client_rule, entry);
        if (!client_rule_ || client_rule_->key.ns == entry->key.ns) client_rule_ = tenant.client_rule;
      }
    }
  }

  void add_canary(const Canary& canary) {
    if (canary.entry->profile->is_closed()) return;
    const CanaryPlace place{canary.entry->key.ns, canary.path->text, canary.path->kind};
    if (const auto [first, is_new] = canaries_.emplace(place, canary); !is_new) {
      note(canary, Verdict::broken, fmt::format("Ingress {} is already its canary", first->second.entry->key.text()));
    }
  }

  bool owner_lists_tls() { return ruling_.empty() ? has_tls_ : tenants_[ruling_[0]->key.ns].tls; }

  std::shared_ptr<const net::Certificate> wildcard_certificate() {
    const std::string wildcard = wildcard_over(in_.name);
    if (wildcard.empty()) return nullptr;
    outcome_.follows_wildcard = true;
    const auto* secure = in_.table.secure_hosts.find(wildcard);
    return secure ? (*secure)->offer.certificate : nullptr;
  }

  // A namespace has no say in the handshakes of a host whose requests all go to others.
  bool may_list_tls(const Entry* entry) {
    if (!ruling_.empty()) return tenants_.contains(entry->key.ns);
    const Entry* first = first_to_route(in_.entries, in_.name);
    if (const std::string wildcard = wildcard_over(in_.name); !first && !wildcard.empty()) {
      outcome_.follows_wildcard = true;
      if (in_.wildcard_entries) first = first_to_route(*in_.wildcard_entries, kube::Text(wildcard));
    }
    return !first || first->key.ns == entry->key.ns;
  }

  void add_certificate() {
    std::vector<std::pair<const Entry*, const Name*>> listed;
    for_each_name(Name::Use::tls, [&](const Entry* entry, const Name& name) {
      if (!may_list_tls(entry)) {
        outcome_.findings[entry].emplace_back(
            Verdict::unsupported, "tls",
            fmt::format("another namespace routes {}, and this one has no rule for it, so it is ignored", label()));
        return;
      }
      listed.emplace_back(entry, &name);
      has_tls_ = true;
      tenants_[entry->key.ns].tls = true;
      if (came_first(entry)) tls_for_all_ = true;
      add_authorities(*entry->profile);
    });
    // A guest's certificate must not displace the one on which an earlier namespace relies.
    const bool is_settled =
        has_tls_ && !ruling_.empty() &&
        (owner_lists_tls() || !in_.resources.options.default_ssl_certificate.empty() || wildcard_certificate());
    for (const auto& [entry, name] : listed) {
      if (!name->certificate || name->certificate == secure_.offer.certificate) continue;
      const bool is_guest = is_settled && entry->key.ns != ruling_[0]->key.ns && entry->created > ruling_[0]->created;
      if (!secure_.offer.certificate && !is_guest) {
        secure_.offer.certificate = name->certificate;
      } else {
        outcome_.findings[entry].emplace_back(
            Verdict::notice, "tls", fmt::format("an earlier Ingress decides which certificate {} has", label()));
      }
    }
  }

  void add_authorities(const Profile& profile) {
    if (!profile.client_certificate) return;
    const auto& authorities = profile.client_certificate->authorities;
    if (std::ranges::count(authorities_, authorities) == 0) authorities_.push_back(authorities);
  }

  // All of them, as many clients send only a certificate whose issuer has been named.
  void offer_authorities() {
    if (authorities_.empty()) return;
    secure_.offer.client_authorities =
        authorities_.size() == 1 ? authorities_[0] : std::make_shared<const net::ClientAuthorities>(authorities_);
  }

  void add_tls_wishes() {
    const std::string shared = fmt::format("another namespace has had {} for as long or longer", label());
    for (Entry* entry : ruling_) {
      const Profile& profile = *entry->profile;
      add_authorities(profile);
      if (!profile.ciphers.empty() && !came_first(entry)) {
        note(entry, Verdict::unsupported, "ssl-ciphers", shared + ", so it is ignored");
      } else if (secure_.offer.ciphers.empty()) {
        secure_.offer.ciphers = profile.ciphers;
      }
      if (profile.passthrough && !came_first(entry)) {
        note(entry, Verdict::broken, "ssl-passthrough", shared + ", so it is ignored");
      } else if (profile.passthrough && !passthrough_) {
        add_passthrough(entry);
      }
    }
    for (const Entry* entry : ruling_) {
      if (!passthrough_ || entry == passthrough_) continue;
      outcome_.findings[entry].emplace_back(
          Verdict::unsupported, label(),
          fmt::format("Ingress {} passes its TLS connections through", passthrough_->key.text()));
    }
  }

  void add_passthrough(Entry* entry) {
    const Path* root = nullptr;
    for_each_path(entry, [&](const Path& path) {
      if (path.kind != Path::Kind::app_root && (!root || path.text.view() == "/")) root = &path;
    });
    if (!root || !net::is_host_name(in_.name)) {
      note(entry, Verdict::broken, "ssl-passthrough", "it needs a rule with a backend and a host that is no wildcard");
      return;
    }
    Tenant& tenant = tenants_[entry->key.ns];
    const Entry* closed_by = tenant.closed_by;
    if (client_rule_ && client_rule_->key.ns == entry->key.ns && client_rule_ != entry) {
      note(entry, Verdict::broken, "ssl-passthrough",
           fmt::format("Ingress {} asks for client certificates on this host, so it is ignored",
                       client_rule_->key.text()));
      return;
    }
    secure_.passthrough =
        make_passthrough_route(*entry, *root, closed_by ? closed_by->profile.get() : nullptr, in_.resources);
    passthrough_ = entry;
    tenant.tls = true;
  }

  // A namespace that joins a host accepts the demand that is there. One that was there before is not bound by it.
  const Entry* client_rule_for(const Entry* entry, const Tenant& tenant) const {
    const Entry* rule = stricter(entry->profile->judges_clients() ? entry : nullptr, tenant.client_rule);
    if (!client_rule_) return rule;
    const bool binds = client_rule_->profile->client_certificate ? client_rule_->created <= tenant.since
                                                                 : client_rule_->created < tenant.since;
    return binds ? stricter(rule, client_rule_) : rule;
  }

  void report_host_rules(const Entry* entry, const Tenant& tenant, const Entry* client_rule) {
    const auto closed = [&](const Entry* by, std::string_view why) {
      if (by == entry) return;
      outcome_.findings[entry].emplace_back(Verdict::closed, label(),
                                            fmt::format("Ingress {} closes the host: {}", by->key.text(), why));
    };
    if (tenant.closed_by) closed(tenant.closed_by, tenant.closed_by->profile->policy.closed);
    if (client_rule && !client_rule->profile->client_certificate)
      closed(client_rule, client_rule->profile->client_problem);
    if (entry->profile->judges_clients() && first_guest_ &&
        (entry->key.ns != ruling_[0]->key.ns || entry->created > first_guest_->created)) {
      note(entry, Verdict::unsupported, "auth-tls-secret",
           fmt::format("it does not cover the routes of namespaces that had {} first", label()));
    }
  }

  void add_routes() {
    std::vector<Claim> claims;
    for (Entry* entry : ruling_) place(entry, tenants_[entry->key.ns], claims);
    std::erase_if(claims, [&](const Claim& claim) {
      return claim.path->kind == Path::Kind::app_root && !may_take_root(claim.entry);
    });
    std::vector<proxy::RoutePointer> routes = order_routes(claims, outcome_.findings);
    if (in_.common_default) {
      Path& path = in_.common_default->paths[0];
      const Entry* rule = client_rule_;
      Findings none;
      make_route({*in_.common_default, path, false, tls_for_all_, rule ? rule->profile.get() : nullptr}, in_.defaults,
                 in_.resources, none);
      routes.push_back(path.route);
    }
    outcome_.routes = std::make_shared<proxy::VirtualHost>(std::move(routes));
  }

  // `app-root` must not take `/` from another namespace's route.
  bool may_take_root(const Entry* entry) {
    if (std::ranges::all_of(claims_at_root_, [&](const Entry* other) {
          return other->key.ns == entry->key.ns || other->created > entry->created;
        })) {
      return true;
    }
    note(entry, Verdict::unsupported, "app-root", fmt::format("another namespace has {}/, so it is ignored", label()));
    return false;
  }

  void place(Entry* entry, const Tenant& tenant, std::vector<Claim>& claims) {
    const Entry* client_rule = client_rule_for(entry, tenant);
    report_host_rules(entry, tenant, client_rule);
    for_each_path(entry, [&](Path& path) {
      Placement placement{*entry, path, tenant.regex, tenant.tls || tls_for_all_};
      placement.since = tenant.since;
      if (client_rule) placement.client_rule = client_rule->profile.get();
      if (tenant.closed_by) placement.closed_by = tenant.closed_by->profile.get();
      attach_canary(placement);
      Findings findings;
      make_route(placement, in_.defaults, in_.resources, findings);
      if (path.route && path.route->match != proxy::Route::Match::regex && findings.empty() &&
          path.text.view().find_first_of("*(") != std::string_view::npos) {
        findings.emplace_back(Verdict::unsupported, path.label(),
                              "it is matched as plain text; a pattern needs use-regex");
      }
      for (Finding& finding : findings) outcome_.findings[entry].push_back(std::move(finding));
      if (!path.route) return;
      claims.push_back({entry, &path, tenant.since});
      const std::string_view text = tenant.regex ? policy::literal_start_of(path.text) : path.text.view();
      if (path.kind != Path::Kind::app_root && text.size() <= 1) claims_at_root_.push_back(entry);
    });
  }

  void attach_canary(Placement& placement) {
    const auto found = canaries_.find({placement.entry.key.ns, placement.path.text, placement.path.kind});
    if (found == canaries_.end()) return;
    Canary& canary = found->second;
    const bool first_use = !std::exchange(canary.used, true);
    if (canary.entry->profile->is_protected && !placement.entry.profile->is_protected) {
      if (first_use)
        note(canary, Verdict::closed,
             "a canary gets the access rules of the main Ingress, which has none; move its own there");
      return;
    }
    placement.canary = canary.entry;
    placement.canary_path = canary.path;
  }

  void add_aliases() {
    for (const Name::Use use : {Name::Use::alias, Name::Use::www}) {
      for_each_name(use, [&](const Entry* entry, const Name& name) {
        const bool is_alias = use == Name::Use::alias;
        if (!outcome_.routes) {
          alias_ = {entry->key.ns, name.stands_for};
          is_alias ? copy_routes(entry, name) : redirect(entry, name);
        } else if (alias_ != std::pair(entry->key.ns, name.stands_for) && name.stands_for != in_.name) {
          note(entry, Verdict::unsupported, is_alias ? "server-alias" : "from-to-www-redirect",
               fmt::format("{} has other routes, so it is ignored", label()));
        }
      });
    }
  }

  // Only the namespace's own: another's rules may trust the host's name, as `auth-url: https://$host/auth` does.
  void copy_routes(const Entry* entry, const Name& name) {
    const auto* found = in_.table.hosts.find(name.stands_for);
    if (!found) return;  // the wildcard that kept it has just gone, so both are about to be merged again
    const auto& source = *found;
    const std::string own = entry->key.ns.str() + "/";
    std::vector<proxy::RoutePointer> routes;
    for (const proxy::RoutePointer& route : source->routes()) {
      if (route->name.starts_with(own) || (in_.common_default && route == source->routes().back()))
        routes.push_back(route);
    }
    for (proxy::RoutePointer& route : routes) {
      const auto* auth = route->policy ? route->policy->external_auth.get() : nullptr;
      if (!in_.name.view().starts_with('*') || !auth || !net::contains(auth->authority.text(), "$")) continue;
      const std::string why = fmt::format("a client could choose the auth service of {}, by its Host", route->name);
      note(entry, Verdict::closed, "server-alias", why);
      route = close_route(*route, why);
    }
    outcome_.routes = routes == source->routes() ? source : std::make_shared<proxy::VirtualHost>(std::move(routes));
    if (const net::TlsOffer* offer = borrow_certificate(name)) {
      if (offer->client_authorities) authorities_ = {offer->client_authorities};
      secure_.offer.ciphers = offer->ciphers;
    }
  }

  void redirect(const Entry* entry, const Name& name) {
    outcome_.routes =
        std::make_shared<proxy::VirtualHost>(std::vector{make_www_redirect(*entry, name.stands_for, in_.defaults)});
    borrow_certificate(name);
  }

  const net::TlsOffer* borrow_certificate(const Name& name) {
    const auto* source = in_.table.secure_hosts.find(name.stands_for);
    if (!source) return nullptr;
    const auto& certificate = (*source)->offer.certificate;
    if (!secure_.offer.certificate && certificate && certificate->covers(in_.name))
      secure_.offer.certificate = certificate;
    return &(*source)->offer;
  }

  const HostInputs& in_;
  std::vector<Entry*> ruling_;          // those with rules for the host
  const Entry* first_guest_ = nullptr;  // the first of them from a second namespace
  std::unordered_map<std::string_view, Tenant> tenants_;
  std::map<CanaryPlace, Canary> canaries_;
  std::vector<const Entry*> claims_at_root_;
  const Entry* client_rule_ = nullptr;
  const Entry* passthrough_ = nullptr;
  std::vector<std::shared_ptr<const net::ClientAuthorities>> authorities_;
  bool has_tls_ = false;
  bool tls_for_all_ = false;
  std::pair<kube::Text, kube::Text> alias_;  // whose it is, and of what
  proxy::SecureHost secure_;
  HostOutcome outcome_;
};

// With no routes and no offer, both its requests and its handshakes go to the wildcard.
HostOutcome leave_to_wildcard(const HostInputs& inputs, const kube::Text& wildcard, const Entry& keeper) {
  HostOutcome outcome{.follows_wildcard = true};
  const std::string why = fmt::format(
      "it gets no requests, as it lies under {}, which namespace {} protects; to give the name up, that namespace "
      "writes a rule for it with no paths",
      wildcard.view(), keeper.key.ns.view());
  for (const Entry* entry : inputs.entries) {
    if (entry->key.ns != keeper.key.ns) outcome.findings[entry].emplace_back(Verdict::broken, inputs.name, why);
  }
  return outcome;
}

}  // namespace

std::string wildcard_over(std::string_view host) {
  const size_t dot = host.find('.');
  return dot == std::string_view::npos || host.starts_with('*') ? "" : fmt::format("*{}", host.substr(dot));
}

const Entry* keeper_of(const kube::Text& host, const std::vector<Entry*>& entries, const kube::Text& wildcard,
                       const std::vector<Entry*>& wildcard_entries) {
  const Entry* first = first_to_route(entries, host);
  for (const Entry* keeper : wildcard_entries) {
    if (!first || keeper->created >= first->created) break;
    if (!keeper->profile->is_protected || !keeper->has_rule_for(wildcard)) continue;
    const auto gives_it_up = [&](const Entry* each) {
      return each->key.ns == keeper->key.ns && (each == first || each->has_rule_for(host));
    };
    return std::ranges::any_of(entries, gives_it_up) ? nullptr : keeper;
  }
  return nullptr;
}

HostOutcome merge_host(const HostInputs& inputs) {
  if (!inputs.wildcard_entries) return Merger(inputs).merge();
  const kube::Text wildcard(wildcard_over(inputs.name));
  const Entry* keeper = keeper_of(inputs.name, inputs.entries, wildcard, *inputs.wildcard_entries);
  return keeper ? leave_to_wildcard(inputs, wildcard, *keeper) : Merger(inputs).merge();
}

}  // namespace fairlead::ingress
