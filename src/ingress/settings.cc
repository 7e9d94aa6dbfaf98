#include "ingress/settings.h"

#include <format>
#include <numeric>

#include "ingress/keys.h"
#include "ingress/values.h"

namespace fairlead::ingress {
namespace {

struct Spelling {
  const Key* key;
  size_t order;
};

using Spellings = std::map<std::string, Spelling, std::less<>>;

struct Index {
  Index() {
    for (const Section& section : key_table()) {
      for (const Key& key : section.keys) {
        for (const std::string& name : values::split(key.names, " ")) add(key, name);
      }
    }
  }

  void add(const Key& key, const std::string& name) {
    const auto put = [&](Spellings& into, std::string_view prefix) {
      into.emplace(std::string(prefix) + name, Spelling{&key, into.size()});
    };
    if (key.place != Place::traefik) {
      if (key.place != Place::config_map) put(annotations, kNginxPrefix);
      if (key.place != Place::annotation) put(config_map, key.place == Place::both_as_global ? "global-" : "");
    } else if (name.starts_with("traefik.")) {
      put(annotations, "");
    } else {
      for (const std::string_view prefix : kTraefikPrefixes) put(annotations, prefix);
    }
  }

  Spellings annotations;
  Spellings config_map;
};

const Index& index() {
  static const Index instance;
  return instance;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t changed = diagonal + (net::lower(c) == net::lower(b[j - 1]) ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({changed, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

std::string_view without_prefix(std::string_view name) { return name.substr(name.find('/') + 1); }

// Empty if nothing is close.
std::string closest(std::string_view name, const Spellings& known) {
  if (std::string moved = std::format("{}{}", kNginxPrefix, without_prefix(name)); known.contains(moved)) return moved;
  std::string_view best;
  size_t least = std::min<size_t>(4, without_prefix(name).size() / 3 + 1);
  for (const auto& [candidate, spelling] : known) {
    if (candidate.size() >= name.size() + least || name.size() >= candidate.size() + least) continue;
    if (const size_t distance = edit_distance(name, candidate); distance < least) {
      least = distance;
      best = candidate;
    }
  }
  return std::string(best);
}

Finding unknown(std::string_view name, const Spellings& known) {
  const std::string suggestion = closest(name, known);
  return {Verdict::unsupported, name,
          suggestion.empty() ? "not a known key, so it is ignored"
                             : std::format("not a known key, so it is ignored; did you mean {}?", suggestion)};
}

bool is_meant_for_us(std::string_view name) {
  const std::string_view prefix = name.substr(0, name.find('/'));
  return prefix.starts_with("traefik.") || prefix == "ingress.kubernetes.io" || prefix.starts_with("nginx.") ||
         (prefix.contains("ingress") && edit_distance(prefix, kNginxPrefix) <= 4);
}

struct Written {
  Spelling spelling;
  std::string_view name;
  std::string_view value;
};

void apply_one(const Written& written, Settings& settings, Findings& findings) {
  const Key& key = *written.spelling.key;
  settings.applied_directive.clear();
  try {
    if (key.apply) key.apply(settings, written.value);
  } catch (const std::invalid_argument& error) {
    if (key.role == Role::setting && !dynamic_cast<const Unservable*>(&error)) {
      findings.emplace_back(Verdict::unsupported, written.name, std::format("{}, so it is ignored", error.what()));
      return;
    }
    settings.has_access_rule |= key.role == Role::access || key.role == Role::opaque;
    close(settings, findings, written.name, error.what());
    return;
  }
  const std::string reason = net::lower(key.meaning[0]) + std::string(key.meaning.substr(1));
  if (!settings.applied_directive.empty()) {
    settings.any_applied = true;
    findings.emplace_back(Verdict::applied, written.name, settings.applied_directive);  // arguments may be secrets
  } else if (key.role == Role::opaque) {
    findings.emplace_back(Verdict::needless, written.name, "it asks for nothing but the defaults here");
  } else if (key.role == Role::needless) {
    findings.emplace_back(Verdict::needless, written.name, reason);
  } else if (key.role == Role::unsupported) {
    findings.emplace_back(Verdict::unsupported, written.name, reason + ", so it is ignored");
  } else {
    settings.any_applied = true;
    settings.has_access_rule |= key.role == Role::access;
    // A URL may hold a token.
    const bool is_url = written.value.contains("://");
    findings.emplace_back(Verdict::applied, written.name,
                          is_url ? written.value.substr(0, written.value.find('?')) : written.value);
  }
}

// The annotation of ingress-nginx's that says the same thing as `key`, if one is written.
const Written* rival_of(const Key& key, const std::vector<Written>& written) {
  for (const std::string& name : values::split(key.yields_to, " ")) {
    const auto found = std::ranges::find(written, std::format("{}{}", kNginxPrefix, name), &Written::name);
    if (found != written.end()) return &*found;
  }
  return nullptr;
}

void apply_all(std::vector<Written>& written, std::string_view prefix, Settings& settings, Findings& findings) {
  std::ranges::sort(written, {}, [](const Written& each) { return each.spelling.order; });
  const Written* previous = nullptr;
  for (const Written& each : written) {
    const Key& key = *each.spelling.key;
    const std::string needed = std::format("{}{}", prefix, key.needs);
    const auto enables = [&](const Written& other) { return other.name == needed && other.value != "false"; };
    const bool is_repeat = previous && previous->spelling.key == &key && key.role <= Role::access;
    if (!key.needs.empty() && std::ranges::none_of(written, enables)) {
      const bool asks_for_check = key.role == Role::access || (each.name.contains("-verify") && each.value != "off") ||
                                  each.name.ends_with("-match-cn");
      findings.emplace_back(asks_for_check ? Verdict::unsupported : Verdict::needless, each.name,
                            std::format("it has no effect without {}", without_prefix(needed)));
    } else if (const Written* winner = is_repeat ? previous : rival_of(key, written)) {
      findings.emplace_back(winner->value == each.value ? Verdict::needless : Verdict::unsupported, each.name,
                            std::format("{} is used in its place", winner->name));
    } else {
      apply_one(each, settings, findings);
      previous = &each;
    }
  }
}

}  // namespace

void close(Settings& settings, Findings& findings, std::string_view subject, std::string_view why) {
  findings.emplace_back(Verdict::closed, subject, why);
  if (settings.closed.empty()) settings.closed = findings.back().text();
}

void read_annotations(const kube::Pairs& annotations, const std::function<bool()>& in_nginx_class, Settings& settings,
                      Findings& findings) {
  std::vector<Written> written;
  for (const auto& [name, value] : annotations) {
    const auto found = index().annotations.find(name.view());
    if (found == index().annotations.end()) {
      if (is_meant_for_us(name)) findings.push_back(unknown(name, index().annotations));
      continue;
    }
    if (values::trimmed(value).empty() && !found->second.key->takes_empty) {
      findings.emplace_back(Verdict::needless, name, "it is empty");
      continue;
    }
    const bool traefik = found->second.key->place == Place::traefik;
    // Charts often carry the annotations of several controllers.
    if (traefik && in_nginx_class()) {
      findings.emplace_back(Verdict::unsupported, name, "Traefik's keys are ignored in a class of ingress-nginx");
      continue;
    }
    settings.is_traefik |= traefik;
    written.push_back({found->second, name, values::trimmed(value)});
  }
  apply_all(written, kNginxPrefix, settings, findings);
}

void read_config_map(const kube::Pairs& data, Settings& settings, Findings& findings) {
  std::vector<Written> written;
  for (const auto& [name, value] : data) {
    if (const auto found = index().config_map.find(name.view()); found == index().config_map.end()) {
      findings.push_back(unknown(name, index().config_map));
    } else if (const Key& key = *found->second.key;
               !values::trimmed(value).empty() || (key.takes_empty && key.place == Place::config_map)) {
      written.push_back({found->second, name, values::trimmed(value)});
    }
  }
  apply_all(written, "global-", settings, findings);
  settings.auth.is_global = true;
  settings.has_access_rule = false;
  settings.closes_host = false;
  settings.tls.ciphers = std::exchange(settings.ciphers, {});
}

}  // namespace fairlead::ingress
