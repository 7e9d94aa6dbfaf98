#include "ingress/precedence.h"

#include <format>
#include <map>
#include <unordered_map>

#include "ingress/overlap.h"

namespace fairlead::ingress {
namespace {

using Match = proxy::Route::Match;

struct Candidate {
  const proxy::Route& route() const { return *path->route; }
  const kube::Text& ns() const { return entry->key.ns; }
  bool is_protected() const { return entry->profile->is_protected && path->kind != Path::Kind::app_root; }
  std::string_view literal() const { return match == Match::regex ? policy::literal_start_of(text) : text; }
  bool is_root() const { return literal().size() <= 1; }

  const Entry* entry;
  const Path* path;
  Match match;
  std::string_view text;  // empty for a default backend
  std::string_view stem;  // what its requests start with, as far as other namespaces are concerned
  uint32_t since;
  uint32_t seniority;
  // Its index, after those of the guards that it has been put behind.
  std::vector<uint32_t> position{};
  // Closed routes, tried just before it, for the requests that it shares with later namespaces' protected paths.
  std::vector<proxy::RoutePointer> disputed{};
  bool is_closed_whole = false;
};

using Candidates = std::vector<Candidate>;

// Values by stem, in any letter case.
template <typename T>
class StemMap {
 public:
  void add(std::string_view stem, T value) {
    lengths_.resize(std::max(lengths_.size(), stem.size() + 1));
    lengths_[stem.size()] = true;
    values_[net::to_lower(stem)].push_back(value);
  }

  // Those whose stems `text` starts with, shortest first.
  template <typename Visit>
  void visit_above(std::string_view text, Visit visit) const {
    std::string start;
    for (size_t length = 0; length <= text.size() && length < lengths_.size(); ++length) {
      if (length > 0) start += net::lower(text[length - 1]);
      if (const auto found = lengths_[length] ? values_.find(start) : values_.end(); found != values_.end()) {
        visit(found->second);
      }
    }
  }

 private:
  std::vector<bool> lengths_;
  std::unordered_map<std::string, std::vector<T>> values_;
};

Candidate candidate_for(const Claim& claim, size_t seniority) {
  const proxy::Route& route = *claim.path->route;
  std::string_view text = route.path;
  if (text.empty() && claim.path->kind != Path::Kind::unmatched) text = "/";
  return {claim.entry, claim.path, route.match, text, text, claim.since, static_cast<uint32_t>(seniority)};
}

void sort_by_length(Candidates& candidates) {
  const auto rank = [](const Candidate& each) {
    // As text, the same path matches more, except for `/`.
    const bool is_narrow = each.match == Match::segments && each.text.size() > 1;
    // `app-root` takes only `/`, and takes that from patterns too.
    return std::tuple(each.path->kind != Path::Kind::app_root, -std::ssize(each.stem), each.match != Match::exact,
                      -std::ssize(each.text), !is_narrow);
  };
  // At equal length the greater text wins, as in ingress-nginx, which puts `/admin` ahead of `/?(.*)`.
  std::ranges::sort(candidates, [&](const Candidate& a, const Candidate& b) {
    return std::tuple(rank(a), b.text, a.seniority) < std::tuple(rank(b), a.text, b.seniority);
  });
}

// A pattern's stem is its literal start, cut back so that it stays behind its namespace's longer patterns. So no
// namespace's own order depends on who shares its host.
void find_stems(Candidates& by_text_length) {
  std::unordered_map<std::string_view, StemMap<size_t>> earlier_by_namespace;
  for (Candidate& each : by_text_length) {
    if (each.match != Match::regex) continue;
    const std::string_view literal = policy::literal_start_of(each.text);
    each.stem = literal.empty() ? "/" : literal;
    auto& earlier = earlier_by_namespace[each.ns()];
    size_t length = each.stem.size();
    earlier.visit_above(each.stem, [&](const auto& lengths) { length = std::min(length, lengths[0]); });
    each.stem = each.stem.substr(0, length);
    earlier.add(each.stem, length);
  }
}

// Given that the stem of `lower` starts with that of `upper`, letter case aside.
bool may_cover(const Candidate& upper, const Candidate& lower) {
  if (upper.match == Match::regex) return true;
  if (lower.match != Match::regex && !lower.stem.starts_with(upper.stem)) return false;
  if (lower.stem.size() == upper.stem.size() || upper.match == Match::text) return true;
  return upper.match == Match::segments && (upper.stem.size() <= 1 || lower.stem[upper.stem.size()] == '/');
}

bool is_same_path(const Candidate& a, const Candidate& b) { return a.match == b.match && a.text == b.text; }

bool wins_same_path(const Candidate& a, const Candidate& b) {
  if (a.is_protected() != b.is_protected() && !a.is_root()) return a.is_protected();
  const bool by_namespace = a.is_protected() || b.is_protected();
  const auto rank = [by_namespace](const Candidate& each) {
    return std::tuple(by_namespace ? each.since : 0, !each.is_protected(), each.seniority);
  };
  return rank(a) < rank(b);
}

bool is_shadowed(const Candidate& lower, const Candidate& guard) {
  if (is_same_path(lower, guard)) return true;
  const std::string_view literal = lower.literal();
  if (guard.match == Match::regex) return guard.route().regex->match(literal) == policy::Regex::Outcome::yes;
  return lower.match != Match::regex || (literal.size() > guard.text.size() && literal.starts_with(guard.text));
}

void report_undercut(const Candidate& lower, const Candidate& guard, FindingsByEntry& findings) {
  const bool shadowed = is_shadowed(lower, guard);
  findings[lower.entry].emplace_back(
      shadowed ? Verdict::broken : Verdict::notice, lower.path->label(),
      std::format("it {} {}, a protected path of another namespace",
                  shadowed ? "gets no requests, as it lies under" : "is tried after", guard.path->label()));
}

// Ages cannot tell which of the two is the intruder, as an old Ingress can be edited. So neither gets the requests.
void dispute(Candidate& lower, const Candidate& guard, size_t& overlaps_left, FindingsByEntry& findings) {
  constexpr size_t kMostOverlaps = 16;
  if (lower.is_closed_whole) return;
  const std::string why =
      std::format("requests for both {} and {}, a protected path of a later namespace, go to neither",
                  lower.path->label(), guard.path->label());
  proxy::RoutePointer closed;
  if (lower.disputed.size() < kMostOverlaps && overlaps_left > 0) {
    --overlaps_left;
    closed = close_overlap(lower.route(), guard.route(), why);
  }
  const Verdict verdict = !closed || is_shadowed(lower, guard) ? Verdict::closed : Verdict::notice;
  lower.is_closed_whole = !closed;
  lower.disputed.push_back(closed ? closed : close_route(lower.route(), why));
  findings[lower.entry].emplace_back(verdict, lower.path->label(), why);
  findings[guard.entry].emplace_back(verdict, guard.path->label(), why);
}

// The last of `above` that `each` must come after: another namespace's that is protected, or that wins the same path.
const Candidate* find_guard(Candidate& each, const std::vector<const Candidate*>& above, size_t& overlaps_left,
                            FindingsByEntry& findings) {
  const Candidate* guard = nullptr;
  bool may_move = true;
  for (const Candidate* upper : above) {
    if (upper->ns() == each.ns()) {
      // The namespace has these requests already, unless they are disputed, and its own order must hold.
      if (upper->disputed.empty()) break;
      may_move = false;
      continue;
    }
    const bool same_path = is_same_path(each, *upper);
    if (same_path ? !wins_same_path(*upper, each) : !upper->is_protected()) continue;
    if (!upper->is_protected() || upper->since <= each.since) {
      if (may_move) guard = upper;
    } else if (!upper->is_root()) {
      dispute(each, *upper, overlaps_left, findings);
    } else if (upper->match != Match::regex) {
      findings[upper->entry].emplace_back(
          Verdict::unsupported, upper->path->label(),
          std::format("its rules do not cover {}, whose namespace had the host first", each.path->label()));
    }
  }
  return guard;
}

void move_behind_guards(Candidates& candidates, FindingsByEntry& findings) {
  StemMap<const Candidate*> later;
  std::vector<const Candidate*> above;
  size_t overlaps_left = 4096;  // each is a pattern to compile
  for (size_t index = candidates.size(); index-- > 0;) {
    Candidate& each = candidates[index];
    above.clear();
    const Candidate* first_own = nullptr;  // the search ends there, so the namespace's others need no sorting
    later.visit_above(each.stem, [&](const auto& found) {
      for (const Candidate* upper : found) {
        if (!may_cover(*upper, each)) continue;
        if (upper->ns() != each.ns() || !upper->disputed.empty()) {
          above.push_back(upper);
        } else if (!first_own || upper->position < first_own->position) {
          first_own = upper;
        }
      }
    });
    if (first_own) above.push_back(first_own);
    std::ranges::sort(above, {}, [](const Candidate* upper) -> const auto& { return upper->position; });
    const Candidate* guard = find_guard(each, above, overlaps_left, findings);
    if (guard) each.position = guard->position;
    if (guard && !is_same_path(each, *guard)) report_undercut(each, *guard, findings);
    each.position.push_back(static_cast<uint32_t>(index));
    later.add(each.stem, &each);
  }
  std::ranges::sort(candidates, {}, &Candidate::position);
}

void report_duplicate(const Candidate& loser, const Candidate& winner, FindingsByEntry& findings) {
  if (winner.path->kind == Path::Kind::app_root) return;
  const bool is_path = loser.path->kind != Path::Kind::unmatched && loser.path->kind != Path::Kind::app_root;
  const bool harmless = loser.entry == winner.entry && loser.path->backend == winner.path->backend;
  const Verdict verdict = is_path ? Verdict::broken : Verdict::unsupported;
  findings[loser.entry].emplace_back(
      harmless ? Verdict::needless : verdict, loser.path->label(),
      std::format("Ingress {} has the same host and path, and comes first", winner.entry->key.text()));
}

// The Prefix `/a/` counts as `/a`, so the same path written as text would be the longer one, and take its requests.
// It may do so only if it alone is protected.
void drop_twins(Candidates& candidates, FindingsByEntry& findings) {
  std::map<std::pair<std::string_view, std::string_view>, Candidate> prefixes;
  for (const Candidate& each : candidates) {
    if (each.match == Match::segments && !each.is_root() && each.path->text.view().ends_with('/'))
      prefixes.emplace(std::pair(each.ns().view(), each.path->text.view()), each);
  }
  std::erase_if(candidates, [&](const Candidate& each) {
    const auto twin = prefixes.find({each.ns(), each.path->text});
    if (twin == prefixes.end() || each.match != Match::text) return false;
    if (each.is_protected() && !twin->second.is_protected()) return false;
    report_duplicate(each, twin->second, findings);
    return true;
  });
}

}  // namespace

std::vector<proxy::RoutePointer> order_routes(const std::vector<Claim>& claims, FindingsByEntry& findings) {
  if (claims.size() == 1) return {claims[0].path->route};
  Candidates candidates;
  candidates.reserve(claims.size());
  for (const Claim& claim : claims) candidates.push_back(candidate_for(claim, candidates.size()));
  drop_twins(candidates, findings);
  const auto any = [&candidates](auto is_so) { return std::ranges::any_of(candidates, is_so); };
  sort_by_length(candidates);
  if (any([&](const Candidate& each) { return each.ns() != candidates[0].ns(); })) {
    const bool has_patterns = any([](const Candidate& each) { return each.match == Match::regex; });
    if (has_patterns) {
      find_stems(candidates);
      sort_by_length(candidates);
    }
    if (has_patterns || any([](const Candidate& each) { return each.is_protected(); })) {
      move_behind_guards(candidates, findings);
    }
  }

  std::vector<proxy::RoutePointer> routes;
  routes.reserve(candidates.size());
  std::array<std::unordered_map<std::string_view, const Candidate*>, 4> winners;  // by kind of match
  for (const Candidate& each : candidates) {
    const auto [winner, is_first] = winners[static_cast<size_t>(each.match)].emplace(each.text, &each);
    if (is_first) {
      routes.insert(routes.end(), each.disputed.begin(), each.disputed.end());
      routes.push_back(each.path->route);
    } else {
      report_duplicate(each, *winner->second, findings);
    }
  }
  return routes;
}

}  // namespace fairlead::ingress
