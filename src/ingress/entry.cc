#include "ingress/entry.h"

#include <format>
#include <set>
#include <stdexcept>

namespace fairlead::ingress {
namespace {

bool matches_host(std::string_view pattern, std::string_view host) {
  const size_t dot = host.find('.');
  return pattern == host ||
         (pattern.starts_with("*.") && dot != std::string_view::npos && host.substr(dot) == pattern.substr(1));
}

Path::Kind kind_of(kube::PathType type, RuleType traefik) {
  if (traefik == RuleType::exact || traefik == RuleType::strip_exact) return Path::Kind::exact;
  if (type == kube::PathType::exact) return Path::Kind::exact;
  return type == kube::PathType::prefix ? Path::Kind::prefix : Path::Kind::text;
}

std::vector<kube::Text> rule_hosts(const kube::Ingress& ingress) {
  std::vector<kube::Text> hosts;
  std::set<std::string_view> seen;
  for (const kube::IngressRule& rule : ingress.rules) {
    if (seen.insert(rule.host).second) hosts.push_back(rule.host);
  }
  return hosts;
}

void add_paths(const kube::Ingress& ingress, Entry& entry) {
  const Profile& profile = *entry.profile;
  const kube::Text root("/");
  for (const kube::IngressRule& rule : ingress.rules) {
    if (rule.paths.empty()) entry.names.push_back({rule.host, Name::Use::rule_without_paths});
    for (const kube::IngressPath& path : rule.paths) {
      entry.paths.push_back(
          {rule.host, path.path.empty() ? root : path.path, path.backend, kind_of(path.type, profile.rule_type)});
    }
  }
  // A malformed Ingress may only seem to have no rules.
  const bool catches_all = ingress.rules.empty() && ingress.problem.empty();
  for (const kube::Text& host : catches_all ? std::vector<kube::Text>(1) : rule_hosts(ingress)) {
    if (ingress.default_backend) entry.paths.push_back({host, {}, *ingress.default_backend, Path::Kind::unmatched});
    if (profile.app_root && !profile.canary) entry.paths.push_back({host, root, {}, Path::Kind::app_root});
  }
  entry.paths.shrink_to_fit();
}

void check_services(const Entry& entry, Lookup& lookup, Findings& findings) {
  const policy::Policy& policy = entry.profile->policy;
  for (const Path& path : entry.paths) {
    if (path.kind == Path::Kind::app_root) continue;
    const Resolved resolved = resolve_service(lookup, entry.key.ns, path.backend, entry.profile->approach);
    if (resolved.remark.empty() || policy.redirect) continue;
    findings.emplace_back(resolved.backend || policy.fallback ? Verdict::notice : Verdict::broken, path.label(),
                          resolved.remark);
  }
}

void add_other_names(const kube::Ingress& ingress, Entry& entry) {
  const Profile& profile = *entry.profile;
  if (profile.canary || ingress.rules.empty()) return;
  for (const std::string& alias : profile.aliases) {
    entry.names.push_back({kube::Text(alias), Name::Use::alias, ingress.rules[0].host});
  }
  if (!profile.www_redirect) return;
  for (const kube::Text& host : rule_hosts(ingress)) {
    const std::string name = host.str();
    if (!net::is_host_name(name)) continue;
    const kube::Text other(name.starts_with("www.") ? name.substr(4) : "www." + name);
    if (!other.empty()) entry.names.push_back({other, Name::Use::www, host});
  }
}

std::shared_ptr<const net::Certificate> certificate_of(const Entry& entry, const kube::Text& host) {
  for (const Name& name : entry.names) {
    if (name.host == host && name.certificate) return name.certificate;
  }
  return nullptr;
}

// A rule's host that no item of `tls` lists.
struct UnlistedHost {
  kube::Text name;
  bool has_tls = false;
  bool has_certificate = false;
};

std::vector<UnlistedHost> unlisted_hosts(const kube::Ingress& ingress) {
  if (ingress.tls.empty()) return {};
  std::set<std::string_view> listed;
  for (const kube::IngressTls& tls : ingress.tls) listed.insert(tls.hosts.begin(), tls.hosts.end());
  std::vector<UnlistedHost> unlisted;
  for (const kube::Text& host : rule_hosts(ingress)) {
    if (!listed.contains(host.view())) unlisted.push_back({host});
  }
  return unlisted;
}

void add_tls(const kube::IngressTls& tls, std::vector<UnlistedHost>& unlisted, const Entry& previous, Lookup& lookup,
             Entry& entry, Findings& findings) {
  std::shared_ptr<const net::Certificate> certificate;
  std::string problem;
  bool withdrawn = false;  // deleting a Secret withdraws its certificate; a bad or slow update does not
  try {
    if (!tls.secret.empty()) certificate = lookup.resources().certificate_in(lookup.secret(tls.secret));
  } catch (const std::exception& error) {
    problem = error.what();
    withdrawn = dynamic_cast<const NotFound*>(&error) != nullptr;
  }
  bool kept = false;

  // As in ingress-nginx, a certificate also serves the hosts of the rules that it is valid for.
  std::vector<kube::Text> hosts = tls.hosts;
  bool is_spare = false;
  for (UnlistedHost& host : unlisted) {
    const auto is_like = [&](std::string_view listed) { return matches_host(listed, host.name); };
    if (certificate ? !certificate->covers(host.name) : !tls.hosts.empty() && std::ranges::none_of(tls.hosts, is_like))
      continue;
    // The first is the one that counts, so items times hosts need not be kept.
    const bool is_repeat = std::exchange(certificate ? host.has_certificate : host.has_tls, true);
    is_repeat ? void(is_spare = true) : hosts.push_back(host.name);
  }
  std::erase(hosts, kube::Text());
  if (hosts.empty() && certificate && !is_spare) {
    findings.emplace_back(Verdict::unsupported, "tls",
                          std::format("Secret {} is for none of the hosts, so it is not used; a certificate for all "
                                      "hosts goes in --default-ssl-certificate",
                                      tls.secret.view()));
  }
  for (const kube::Text& host : hosts) {
    Name name{host, Name::Use::tls, {}, certificate};
    if (!problem.empty() && !withdrawn) {
      name.certificate = certificate_of(previous, host);
      kept |= name.certificate != nullptr;
    } else if (certificate && !host.view().starts_with('*') && !certificate->dns_names().empty() &&
               !certificate->covers(host)) {
      name.certificate = nullptr;
      findings.emplace_back(Verdict::unsupported, "tls",
                            std::format("the certificate in Secret {} is not for {}, so the default one is used",
                                        tls.secret.view(), host.view()));
    }
    entry.names.push_back(std::move(name));
  }
  if (!problem.empty()) {
    findings.emplace_back(Verdict::unsupported, "tls",
                          std::format("{}, so the {} certificate is used", problem, kept ? "last good" : "default"));
  }
}

}  // namespace

std::string Path::label() const {
  const std::string_view where = host.empty() ? "*" : host.view();
  return kind == Kind::unmatched ? std::format("{} (default backend)", where) : std::format("{}{}", where, text.view());
}

std::vector<kube::Text> Entry::hosts() const {
  std::vector<kube::Text> all;
  all.reserve(paths.size() + names.size());
  for (const Path& path : paths) all.push_back(path.host);
  for (const Name& name : names) all.push_back(name.host);
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

bool Entry::has_rule_for(const kube::Text& host) const {
  const auto is_rule = [&](const Name& name) { return name.host == host && name.use == Name::Use::rule_without_paths; };
  return !profile->canary && (std::ranges::contains(paths, host, &Path::host) || std::ranges::any_of(names, is_rule));
}

Findings Entry::findings() const {
  Findings all = profile ? profile->findings : Findings();
  if (!notes) return all;
  std::set<std::tuple<Verdict, kube::Text, kube::Text>> seen;
  for (const Finding& finding : all) seen.emplace(finding.verdict, finding.subject, finding.detail);
  const auto add = [&](const Findings& more) {
    for (const Finding& finding : more) {
      if (seen.emplace(finding.verdict, finding.subject, finding.detail).second) all.push_back(finding);
    }
  };
  add(notes->own);
  for (const auto& [host, more] : notes->by_host) add(more);
  return all;
}

bool is_senior(const Entry* a, const Entry* b) {
  return a->created != b->created ? a->created < b->created : a->key > b->key;
}

Entry translate(const kube::Ingress& ingress, const Entry& previous, const Defaults& defaults, Lookup& lookup) {
  Entry entry{ingress.key(), ingress.created, make_profile(ingress, defaults, lookup)};
  Findings findings;
  add_paths(ingress, entry);
  if (ingress.problem.empty()) {
    check_services(entry, lookup, findings);
    if (ingress.rules.empty() && !ingress.default_backend) {
      findings.emplace_back(Verdict::broken, "spec", "it has neither rules nor a defaultBackend");
    }
  }
  add_other_names(ingress, entry);
  std::vector<UnlistedHost> unlisted = unlisted_hosts(ingress);
  for (const kube::IngressTls& tls : ingress.tls) add_tls(tls, unlisted, previous, lookup, entry, findings);
  if (!findings.empty()) entry.notes = std::make_unique<Entry::Notes>(Entry::Notes{std::move(findings), {}});
  return entry;
}

}  // namespace fairlead::ingress
