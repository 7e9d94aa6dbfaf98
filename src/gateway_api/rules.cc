#include "gateway_api/rules.h"

#include <format>

#include "gateway_api/filters.h"
#include "gateway_api/matches.h"

namespace fairlead::gateway_api {
namespace {

// Where a part of a rule's requests goes.
struct Outlet {
  uint32_t weight;
  policy::BackendPointer backend{};
  Treatment treatment{};
  std::map<uint16_t, std::shared_ptr<const policy::Policy>> policies{};  // by listener port
};

Outlet closed_outlet(uint32_t weight, std::string why) {
  Outlet outlet{weight};
  policy::Policy& policy = outlet.treatment.policy.emplace();
  policy.closed = std::move(why);
  policy.closed_status = 500;
  return outlet;
}

// An absent list stands for one entry with nothing in it.
std::span<const Node> or_default(const Node& list) {
  static const Node nothing;
  return list.children.empty() ? std::span(&nothing, 1) : std::span(list.children);
}

bool asks_for_more_than_path(const proxy::Rule& rule) {
  return !rule.method.empty() || !rule.fields.empty() || !rule.parameters.empty() || rule.whole_path ||
         !rule.shares.empty();
}

class RuleReader {
 public:
  RuleReader(const ListenerPorts& listener_ports, References& references)
      : listener_ports_(listener_ports), references_(references), route_(references.route) {}

  Rules read(const Node& list) {
    size_t index = 0;
    for (const Node& rule : or_default(list)) add_rule(rule, std::format("rules[{}]", index++));
    rules_.routes.shrink_to_fit();
    return std::move(rules_);
  }

 private:
  void add_rule(const Node& rule, const std::string& subject) {
    Flaw flaw;
    if (!route_.problem.empty()) flaw = {"UnsupportedValue", route_.problem.str()};
    std::vector<Match> matches;
    for (const Node& match : or_default(rule["matches"])) {
      try {
        matches.push_back(read_match(route_.kind, match, references_.lookup.resources().pool));
      } catch (const Invalid& error) {
        flaw.note(error.flaw());
      }
    }
    std::vector<Outlet> outlets;
    try {
      outlets = read_outlets(rule, subject);
      require_prefixes(outlets, matches);
    } catch (const Invalid& error) {
      flaw.note(error.flaw());
    }
    if (flaw) {
      outlets = {closed_outlet(1, flaw.message)};
      rules_.invalid.note({flaw.reason, std::format("{}: {}", subject, flaw.message)});
      references_.findings.emplace_back(Verdict::closed, route_.problem.empty() ? subject : "malformed", flaw.message);
    }
    rules_.any_valid |= !flaw;
    for (const char* field : {"retry", "sessionPersistence"}) {
      if (!rule[field].is_null())
        references_.findings.emplace_back(Verdict::unsupported, subject, std::format("{} is ignored", field));
    }
    const bool by_port =
        std::ranges::any_of(outlets, [](const Outlet& each) { return !each.treatment.redirect.is_null(); });
    for (const ListenerPort& port : by_port ? listener_ports_ : ListenerPorts{ListenerPort{}}) {
      for (const Match& match : matches)
        rules_.routes.push_back({make_route(match, outlets, port), match.rank, port.number});
    }
  }

  std::vector<Outlet> read_outlets(const Node& rule, const std::string& subject) {
    // All are followed before a filter can fail, so that the status tells of each.
    const std::vector<Node>& written = rule["backendRefs"].children;
    std::vector<References::Backend> backends;
    std::ranges::transform(written, std::back_inserter(backends),
                           [&](const Node& each) { return references_.resolve(each); });
    Treatment common;
    common.add_filters(rule["filters"], references_);
    common.set_timeouts(rule["timeouts"]);
    if (!common.redirect.is_null()) return {{1, nullptr, common}};

    std::vector<Outlet> outlets;
    for (size_t i = 0; i < written.size(); ++i) {
      Outlet outlet{number_in(written[i]["weight"]), backends[i].backend, common};
      outlet.treatment.add_filters(written[i]["filters"], references_);
      if (outlet.weight > 0)
        outlets.push_back(outlet.backend ? std::move(outlet) : closed_outlet(outlet.weight, backends[i].problem));
    }
    if (!outlets.empty()) return outlets;
    references_.findings.emplace_back(Verdict::notice, subject, "no backend takes its traffic");
    return {closed_outlet(1, "the rule has no backend")};
  }

  static void require_prefixes(const std::vector<Outlet>& outlets, const std::vector<Match>& matches) {
    const auto replaces = [](const Outlet& each) { return each.treatment.new_prefix.has_value(); };
    const auto is_prefix = [](const Match& each) { return each.rule.match == proxy::Route::Match::segments; };
    if (std::ranges::any_of(outlets, replaces) && !std::ranges::all_of(matches, is_prefix))
      unsupported("ReplacePrefixMatch needs matches of the type PathPrefix");
  }

  proxy::RoutePointer make_route(const Match& match, std::vector<Outlet>& outlets, ListenerPort port) const {
    proxy::Rule whole = match.rule;
    whole.name = std::format("{} {}", name_of(route_.kind), route_.key().text());
    if (route_.kind < Kind::tls_route) whole.name += ' ' + match.label;
    whole.created = route_.created;
    if (outlets.size() == 1) return lead_to(outlets[0], std::move(whole), port);
    for (Outlet& outlet : outlets) {
      proxy::Rule share;
      static_cast<proxy::Route&>(share) = whole;
      whole.shares.push_back({outlet.weight, lead_to(outlet, std::move(share), port)});
    }
    return std::make_shared<proxy::Rule>(std::move(whole));
  }

  static proxy::RoutePointer lead_to(Outlet& outlet, proxy::Rule rule, ListenerPort port) {
    std::shared_ptr<const policy::Policy>& policy = outlet.policies[port.number];
    if (!policy) policy = outlet.treatment.policy_for(port.number, port.has_tls);
    rule.policy = policy;
    rule.backend = outlet.backend;
    if (const auto& prefix = outlet.treatment.new_prefix) rule.replacement = std::make_shared<std::string>(*prefix);
    rule.whole_path = outlet.treatment.new_path;
    if (asks_for_more_than_path(rule)) return std::make_shared<proxy::Rule>(std::move(rule));
    auto plain = std::make_shared<proxy::Route>(rule);  // a copy's strings have no room to spare
    plain->is_rule = false;
    return plain;
  }

  const ListenerPorts& listener_ports_;
  References& references_;
  const kube::Packed& route_;
  Rules rules_;
};

}  // namespace

Rules read_rules(const Node& rules, const ListenerPorts& listener_ports, References& references) {
  return RuleReader(listener_ports, references).read(rules);
}

}  // namespace fairlead::gateway_api
