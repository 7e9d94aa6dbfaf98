#include "ingress/translator.h"

#include <format>

#include "ingress/globals.h"
#include "ingress/host.h"
#include "ingress/tenancy.h"

namespace fairlead::ingress {
namespace {

// In ticks. The long one is for a route that is protected meanwhile, and that would otherwise close.
constexpr int kShortWait = 2;
constexpr int kLongWait = 30;

Findings fresh_among(const Findings& now, const Findings& before) {
  Findings fresh;
  for (const Finding& finding : now) {
    if (!std::ranges::contains(before, finding)) fresh.push_back(finding);
  }
  return fresh;
}

}  // namespace

kube::SourceOptions source_options(const Options& options) {
  check_options(options);
  kube::SourceOptions sources{options.files,   options.cluster,    options.kubeconfig,
                              options.context, options.namespaces, {}};
  sources.gateway_api = !options.no_gateway_api;
  for (const std::string& service : {options.default_backend_service, options.publish_service}) {
    if (!service.empty()) sources.extra_services.push_back(key_of(service));
  }
  return sources;
}

Translator::Translator(Options options, kube::Store& store, std::string cluster_ca)
    : resources_{std::move(options), store, std::move(cluster_ca)} {}

const Entry* Translator::find(const kube::Key& ingress) const {
  const auto found = entries_.find(ingress);
  return found == entries_.end() ? nullptr : found->get();
}

Findings Translator::global_findings() const {
  Findings all;
  for (const Global* each : {&config_map_, &listeners_, &common_default_}) {
    all.insert(all.end(), each->findings.begin(), each->findings.end());
  }
  return all;
}

std::vector<std::pair<kube::Key, Findings>> Translator::problems() const {
  std::vector<std::pair<kube::Key, Findings>> all;
  for (const auto& entry : entries_) {
    if (Findings found = problems_of(*entry); !found.empty()) all.emplace_back(entry->key, std::move(found));
  }
  return all;
}

std::string Translator::why_not_ours(const kube::Ingress& ingress) const {
  const Options& options = resources_.options;
  const std::string_view name = class_of(ingress);
  if (name.empty()) {
    if (!ingress.origin.from_cluster() || options.watch_ingress_without_class) return {};
    return "it has no class; --watch-ingress-without-class would serve it";
  }
  // Naming a class on the command line takes it over, whichever controller it has, as a migration needs.
  const auto* declared = resources_.store.find<kube::IngressClass>("", name);
  if (name == options.ingress_class || (declared && declared->controller == options.controller_class)) return {};
  return std::format("its class is {0}; --ingress-class {0} would serve it", name);
}

Translator::News Translator::update(const std::vector<kube::Change>& changes) {
  const bool first = !std::exchange(started_, true);
  std::set<kube::Key> stale;
  std::set<Entry*> users;
  bool classes_changed = first;
  for (kube::Change change : changes) {
    if (change.kind == kube::Kind::ingress && !first) stale.insert(change.key);
    classes_changed |= change.kind == kube::Kind::ingress_class;
    if (change.kind == kube::Kind::secret) resources_.password_files.forget(change.key);
    if (change.kind == kube::Kind::endpoint_slice) change.kind = kube::Kind::service;
    for (auto user = users_.lower_bound({change, nullptr}); user != users_.end() && user->first == change; ++user) {
      users.insert(user->second);
    }
  }
  const bool defaults_changed = users.erase(&config_map_.user) > 0 || first;
  const bool listeners_changed = users.erase(&listeners_.user) > 0;
  const bool common_default_changed = users.erase(&common_default_.user) > 0;
  for (const Entry* user : users) stale.insert(user->key);
  read_globals(defaults_changed, listeners_changed, stale);
  if (defaults_changed || common_default_changed) read_common_default();

  if (classes_changed) {
    for (const kube::Ingress* ingress : resources_.store.all<kube::Ingress>()) {
      if (why_not_ours(*ingress).empty() != entries_.contains(ingress->key())) stale.insert(ingress->key());
    }
  }
  for (const kube::Key& key : stale) retranslate(key, true);
  return finish();
}

Translator::News Translator::tick() {
  std::vector<kube::Key> overdue;
  for (auto& [key, ticks] : waits_) {
    if (--ticks == 0) overdue.push_back(key);
  }
  for (const kube::Key& key : overdue) retranslate(key, false);
  return finish();
}

void Translator::read_globals(bool defaults_changed, bool others_changed, std::set<kube::Key>& stale) {
  if (!defaults_changed && !others_changed) return;
  table_changed_ = true;
  if (defaults_changed) {
    Lookup lookup(resources_, {});
    config_map_.findings.clear();
    read_defaults(lookup, defaults_, table_, config_map_.findings);
    set_dependencies(config_map_.user, lookup.take_dependencies());
    for (const auto& entry : entries_) stale.insert(entry->key);
  }
  Lookup lookup(resources_, {});
  listeners_.findings.clear();
  read_default_certificate(lookup, table_, listeners_.findings);
  read_tcp_services(lookup, defaults_, table_, listeners_.findings);
  set_dependencies(listeners_.user, lookup.take_dependencies());
}

// It is translated as if it were an Ingress in the Service's namespace, with no annotations.
void Translator::read_common_default() {
  if (resources_.options.default_backend_service.empty()) return;
  const kube::Key key = key_of(resources_.options.default_backend_service);
  kube::Ingress ingress;
  ingress.ns = key.ns;
  ingress.name = key.name;
  ingress.origin.file = kube::Text("--default-backend-service");
  ingress.default_backend = {key.name, {}};
  Lookup lookup(resources_, key.ns);
  Entry next = translate(ingress, {}, defaults_, lookup);
  common_default_.findings.clear();
  for (const Finding& finding : next.notes ? next.notes->own : Findings()) {
    common_default_.findings.emplace_back(finding.verdict, ingress.origin.file, finding.detail);
  }
  next.dependencies = std::move(common_default_.user.dependencies);
  common_default_.user = std::move(next);
  set_dependencies(common_default_.user, lookup.take_dependencies());
  stale_hosts_.emplace();
  for (const auto& [host, entries] : hosts_) stale_hosts_.insert(host);
}

void Translator::retranslate(const kube::Key& key, bool patient) {
  const auto* ingress = resources_.store.find<kube::Ingress>(key.ns, key.name);
  if (!ingress || !why_not_ours(*ingress).empty()) {
    remove(key);
    return;
  }
  auto found = entries_.find(key);
  if (found == entries_.end()) found = entries_.insert(std::make_unique<Entry>(Entry{key})).first;
  Entry& entry = **found;
  remember_problems(entry);
  Lookup lookup(resources_, key.ns);
  Entry next = translate(*ingress, entry, defaults_, lookup);
  if (lookup.pending() == 0 || !patient) {
    waits_.erase(key);
  } else if (holds_back(entry, next, lookup)) {
    return;
  }
  replace(entry, std::move(next));
  set_dependencies(entry, lookup.take_dependencies());
}

bool Translator::holds_back(Entry& entry, const Entry& next, Lookup& lookup) {
  const bool would_close = next.profile->is_closed();
  const bool safe_meanwhile = entry.profile && (entry.profile->is_protected || !next.profile->is_protected);
  int& ticks = waits_.emplace(entry.key, kLongWait).first->second;
  if (!would_close || !safe_meanwhile) ticks = std::min(ticks, kShortWait);
  // With nothing to keep serving, a closed route at once keeps its requests from a wider, open one.
  if (would_close && (!entry.profile || entry.profile->is_closed())) return false;

  // The version in use still follows its Services.
  std::vector<kube::Change> dependencies = lookup.take_dependencies();
  for (const kube::Change& old : entry.dependencies) {
    if (old.kind == kube::Kind::service && !std::ranges::contains(dependencies, old)) dependencies.push_back(old);
  }
  set_dependencies(entry, std::move(dependencies));
  for (Path& path : entry.paths) {
    path.route = nullptr;
    stale_hosts_.insert(path.host);
  }
  return true;
}

void Translator::replace(Entry& entry, Entry next) {
  for (const kube::Text& host : entry.hosts()) {
    std::vector<Entry*>& entries = hosts_[host];
    entries.erase(std::ranges::lower_bound(entries, &entry, is_senior));
    stale_hosts_.insert(host);
  }
  next.dependencies = std::move(entry.dependencies);
  entry = std::move(next);
  for (const kube::Text& host : entry.hosts()) {
    std::vector<Entry*>& entries = hosts_[host];
    entries.insert(std::ranges::lower_bound(entries, &entry, is_senior), &entry);
    stale_hosts_.insert(host);
  }
}

void Translator::remove(const kube::Key& key) {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return;
  remember_problems(**found);
  replace(**found, {key});
  set_dependencies(**found, {});
  waits_.erase(key);
  entries_.erase(found);
}

void Translator::set_dependencies(Entry& user, std::vector<kube::Change> dependencies) {
  release(resources_.store, user.dependencies);
  for (const kube::Change& old : user.dependencies) users_.erase({old, &user});
  std::swap(user.dependencies, dependencies);
  for (const kube::Change& object : user.dependencies) users_.emplace(object, &user);
  for (const kube::Change& old : dependencies) {
    if (old.kind != kube::Kind::secret) continue;
    const auto other = users_.lower_bound({old, nullptr});
    if (other == users_.end() || other->first != old) resources_.password_files.forget(old.key);
  }
}

void Translator::remember_problems(const Entry& entry) {
  if (!problems_before_.contains(entry.key)) problems_before_[entry.key] = problems_of(entry);
}

Findings Translator::problems_of(const Entry& entry) const {
  Findings problems = entry.findings();
  // Its own wait is a problem once it is overdue; that of another Ingress is told there.
  const bool tells_waits = !waits_.contains(entry.key) && entry.profile;
  std::erase_if(problems, [&](const Finding& finding) {
    const bool is_own = finding.subject.view() == "tls" || finding.subject.view().starts_with("nginx.");
    return !finding.is_problem() || (is_about_waiting(finding) && !(tells_waits && is_own));
  });
  // Each is a log line and an Event.
  constexpr size_t kMostTold = 100;
  if (problems.size() > kMostTold) {
    const auto order = [](const Finding& each) { return std::tie(each.verdict, each.subject, each.detail); };
    std::ranges::sort(problems, std::greater(), order);
    problems.erase(problems.begin() + kMostTold, problems.end());
    problems.emplace_back(Verdict::unsupported, "it has more problems", "`fairlead check` lists them all");
  }
  return problems;
}

void Translator::merge_stale_hosts() {
  if (const std::set<kube::Text> wildcards = merge_with_aliases(stale_hosts_); !wildcards.empty()) {
    std::set<kube::Text> followers;
    for (const kube::Text& host : wildcard_followers_) {
      if (wildcards.contains(kube::Text(wildcard_over(host)))) followers.insert(host);
    }
    for (const kube::Text& wildcard : wildcards) add_hosts_kept_by(wildcard, followers);
    merge_with_aliases(followers);
  }
  table_changed_ |= !stale_hosts_.empty();
  stale_hosts_.clear();
  table_.has_passthrough = !passthrough_hosts_.empty();
}

// A search, since few wildcards are protected, and an index of the hosts under each would cost memory for all.
void Translator::add_hosts_kept_by(const kube::Text& wildcard, std::set<kube::Text>& kept) const {
  const auto above = hosts_.find(wildcard);
  const auto is_protected = [](const Entry* entry) { return entry->profile->is_protected; };
  if (above == hosts_.end() || std::ranges::none_of(above->second, is_protected)) return;
  for (const auto& [host, entries] : hosts_) {
    if (host.view().ends_with(wildcard.view().substr(1)) && keeper_of(host, entries, wildcard, above->second) &&
        wildcard == wildcard_over(host)) {
      kept.insert(host);
    }
  }
}

// Returns the wildcards among those merged.
std::set<kube::Text> Translator::merge_with_aliases(const std::set<kube::Text>& hosts) {
  std::set<kube::Text> wildcards;
  const auto merge_one = [&](const kube::Text& host) {
    merge(host);
    if (host.view().starts_with('*')) wildcards.insert(host);
  };
  // An alias copies its host, so it is stale when that is, and comes after it.
  std::set<kube::Text> aliases;
  for (const kube::Text& host : hosts) {
    bool has_rules = false;
    for (const Entry* entry : hosts_[host]) {
      has_rules = has_rules || entry->has_rule_for(host);
      for (const Name& name : entry->names) {
        if (name.use >= Name::Use::alias && name.stands_for == host) aliases.insert(name.host);
      }
    }
    if (has_rules) {
      merge_one(host);
    } else {
      aliases.insert(host);
    }
  }
  for (const kube::Text& host : aliases) merge_one(host);
  return wildcards;
}

void Translator::merge(const kube::Text& host) {
  const std::vector<Entry*>& entries = hosts_[host];
  Entry* common_default = common_default_.user.profile ? &common_default_.user : nullptr;
  const std::string wildcard = wildcard_over(host);
  const auto above = wildcard.empty() ? hosts_.end() : hosts_.find(kube::Text(wildcard));
  HostOutcome outcome = merge_host(
      {host, entries, above == hosts_.end() ? nullptr : &above->second, common_default, defaults_, resources_, table_});
  const auto keep_in = [&host](std::set<kube::Text>& hosts, bool belongs) {
    if (belongs) {
      hosts.insert(host);
    } else {
      hosts.erase(host);
    }
  };
  keep_in(passthrough_hosts_, outcome.secure && outcome.secure->passthrough);
  keep_in(wildcard_followers_, outcome.follows_wildcard);
  const auto put = [name = host.str()](auto& map, auto& value) {
    if (value) {
      map[name] = std::move(value);
    } else {
      map.erase(name);
    }
  };
  put(table_.hosts, outcome.routes);
  put(table_.secure_hosts, outcome.secure);

  for (Entry* entry : entries) {
    const auto found = outcome.findings.find(entry);
    const bool had_some = entry->notes && entry->notes->by_host.contains(host);
    if (found == outcome.findings.end() ? !had_some : had_some && entry->notes->by_host[host] == found->second)
      continue;
    remember_problems(*entry);
    if (!entry->notes) entry->notes = std::make_unique<Entry::Notes>();
    entry->notes->by_host.erase(host);
    if (found != outcome.findings.end()) entry->notes->by_host[host] = std::move(found->second);
  }
  if (entries.empty()) hosts_.erase(host);
}

Translator::News Translator::finish() {
  merge_stale_hosts();
  News news;
  news.table_changed = std::exchange(table_changed_, false);
  news.ingresses.reserve(problems_before_.size());
  for (const auto& [key, before] : std::exchange(problems_before_, {})) {
    const Entry* entry = find(key);
    Findings problems = entry ? problems_of(*entry) : Findings();
    Findings fresh = fresh_among(problems, before);
    news.ingresses.push_back({key, entry != nullptr, std::move(problems), std::move(fresh)});
  }
  Findings problems = global_findings();
  std::erase_if(problems, [](const Finding& finding) { return !finding.is_problem() || is_about_waiting(finding); });
  news.fresh_global_problems = fresh_among(problems, global_problems_);
  global_problems_ = std::move(problems);
  return news;
}

}  // namespace fairlead::ingress
