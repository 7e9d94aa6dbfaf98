#include "ingress/host.h"

#include <format>

#include "ingress/host_tls.h"
#include "ingress/overlap.h"
#include "ingress/routes.h"

namespace fairlead::ingress {
namespace {

class Merger {
 public:
  explicit Merger(const HostInputs& inputs) : in_(inputs) {}

  HostOutcome merge() {
    for (Entry* entry : in_.entries) {
      if (entry->profile->canary) in_.for_each_path(entry, [&](const Path& path) { add_canary({entry, &path}); });
    }
    tls_.choose_certificate();
    tls_.add_wishes();
    if (tenancy_.owner() || (in_.name.empty() && in_.common_default)) add_routes();
    add_aliases();
    for (const auto& [place, canary] : canaries_) {
      if (!canary.used)
        note(canary, Verdict::broken, "no other Ingress of the namespace has this host and path, as a canary needs");
    }
    outcome_.secure = tls_.finish();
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

  void add_canary(const Canary& canary) {
    if (canary.entry->profile->is_closed()) return;
    const CanaryPlace place{canary.entry->key.ns, canary.path->text, canary.path->kind};
    if (const auto [first, is_new] = canaries_.emplace(place, canary); !is_new) {
      note(canary, Verdict::broken, std::format("Ingress {} is already its canary", first->second.entry->key.text()));
    }
  }

  void report_host_rules(const Entry* entry, const Tenant& tenant, const Entry* client_rule) {
    const auto closed = [&](const Entry* by, std::string_view why) {
      if (by == entry) return;
      outcome_.findings[entry].emplace_back(Verdict::closed, in_.label(),
                                            std::format("Ingress {} closes the host: {}", by->key.text(), why));
    };
    if (tenant.closed_by) closed(tenant.closed_by, tenant.closed_by->profile->policy.closed);
    if (client_rule && !client_rule->profile->client_certificate)
      closed(client_rule, client_rule->profile->client_problem);
    if (entry->profile->judges_clients() && tenancy_.came_after_another(entry)) {
      outcome_.note(entry, Verdict::unsupported, "auth-tls-secret",
                    std::format("it does not cover the routes of namespaces that had {} first", in_.label()));
    }
  }

  void add_routes() {
    std::vector<Claim> claims;
    for (Entry* entry : tenancy_.ruling()) place(entry, tenancy_.of(entry), claims);
    std::erase_if(claims, [&](const Claim& claim) {
      return claim.path->kind == Path::Kind::app_root && !may_take_root(claim.entry);
    });
    std::vector<proxy::RoutePointer> routes = order_routes(claims, outcome_.findings);
    if (in_.common_default) {
      Path& path = in_.common_default->paths[0];
      const Entry* rule = tenancy_.client_rule();
      Findings none;
      make_route({*in_.common_default, path, false, tls_.is_for_all(), rule ? rule->profile.get() : nullptr},
                 in_.defaults, in_.resources, none);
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
    outcome_.note(entry, Verdict::unsupported, "app-root",
                  std::format("another namespace has {}/, so it is ignored", in_.label()));
    return false;
  }

  void place(Entry* entry, const Tenant& tenant, std::vector<Claim>& claims) {
    const Entry* client_rule = tenancy_.client_rule_for(entry);
    report_host_rules(entry, tenant, client_rule);
    in_.for_each_path(entry, [&](Path& path) {
      Placement placement{*entry, path, tenant.regex, tls_.is_for(entry)};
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
    if (canary.entry->profile->demands_more_than(*placement.entry.profile, placement.client_rule)) {
      if (first_use)
        note(canary, Verdict::closed,
             "a canary gets the access rules of the main Ingress, which lacks some of its own; move them there");
      return;
    }
    placement.canary = canary.entry;
    placement.canary_path = canary.path;
  }

  void add_aliases() {
    for (const Name::Use use : {Name::Use::alias, Name::Use::www}) {
      in_.for_each_name(use, [&](const Entry* entry, const Name& name) {
        const bool is_alias = use == Name::Use::alias;
        if (!outcome_.routes) {
          alias_ = {entry->key.ns, name.stands_for};
          is_alias ? copy_routes(entry, name) : redirect(entry, name);
        } else if (alias_ != std::pair(entry->key.ns, name.stands_for) && name.stands_for != in_.name) {
          outcome_.note(entry, Verdict::unsupported, is_alias ? "server-alias" : "from-to-www-redirect",
                        std::format("{} has other routes, so it is ignored", in_.label()));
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
      if (!in_.name.view().starts_with('*') || !auth || !auth->authority.text().contains('$')) continue;
      const std::string why = std::format("a client could choose the auth service of {}, by its Host", route->name);
      outcome_.note(entry, Verdict::closed, "server-alias", why);
      route = close_route(*route, why);
    }
    outcome_.routes = source;
    if (routes != source->routes()) outcome_.routes = std::make_shared<proxy::VirtualHost>(std::move(routes));
    tls_.borrow_offer(name.stands_for);
  }

  void redirect(const Entry* entry, const Name& name) {
    outcome_.routes =
        std::make_shared<proxy::VirtualHost>(std::vector{make_www_redirect(*entry, name.stands_for, in_.defaults)});
    tls_.borrow_certificate(name.stands_for);
  }

  const HostInputs& in_;
  const Tenancy tenancy_{in_};
  HostOutcome outcome_;
  HostTls tls_{in_, tenancy_, outcome_};
  std::map<CanaryPlace, Canary> canaries_;
  std::vector<const Entry*> claims_at_root_;
  std::pair<kube::Text, kube::Text> alias_;  // whose it is, and of what
};

// With no routes and no offer, both its requests and its handshakes go to the wildcard.
HostOutcome leave_to_wildcard(const HostInputs& inputs, const kube::Text& wildcard, const Entry& keeper) {
  HostOutcome outcome{.follows_wildcard = true};
  const std::string why = std::format(
      "it gets no requests, as it lies under {}, which namespace {} protects; to give the name up, that namespace "
      "writes a rule for it with no paths",
      wildcard.view(), keeper.key.ns.view());
  for (const Entry* entry : inputs.entries) {
    if (entry->key.ns != keeper.key.ns) outcome.findings[entry].emplace_back(Verdict::broken, inputs.name, why);
  }
  return outcome;
}

}  // namespace

HostOutcome merge_host(const HostInputs& inputs) {
  if (!inputs.wildcard_entries) return Merger(inputs).merge();
  const kube::Text wildcard(wildcard_over(inputs.name));
  const Entry* keeper = keeper_of(inputs.name, inputs.entries, wildcard, *inputs.wildcard_entries);
  return keeper ? leave_to_wildcard(inputs, wildcard, *keeper) : Merger(inputs).merge();
}

}  // namespace fairlead::ingress
