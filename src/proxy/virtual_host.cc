#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <set>
#include <unordered_map>
#include <utility>

#include "http/escapes.h"
#include "net/random.h"
#include "proxy/route_table.h"

namespace fairlead::proxy {
namespace {

using Outcome = policy::Regex::Outcome;

constexpr size_t kWorthIndexing = 8;

Outcome test(const Route& route, std::string_view path, policy::Regex::Allowance* shared) {
  if (route.match == Route::Match::regex) return route.regex->match(path, nullptr, shared);
  const size_t size = route.path.size();
  const bool at_border = route.match == Route::Match::text || path.size() == size ||
                         (route.match == Route::Match::segments &&
                          (size == 0 || path.substr(std::min(size, path.size())).starts_with('/')));
  return at_border && path.starts_with(route.path) ? Outcome::yes : Outcome::no;
}

std::optional<std::string> joined_field(const http::Head& request, std::string_view name) {
  // Codecs take these out of the fields.
  const http::Known known = http::recognise(name);
  if (known == http::Known::host) return std::string(request.authority);
  if (known == http::Known::upgrade && !request.upgrade.empty()) return std::string(request.upgrade);
  if (known == http::Known::connection && !request.upgrade.empty()) return "Upgrade";
  if (known == http::Known::te && request.accepts_trailers) return "trailers";
  if (known == http::Known::transfer_encoding && request.chunked) return "chunked";
  std::optional<std::string> values;
  for (const http::Field& field : request.fields) {
    if (!net::equals_nocase(field.name, name)) continue;
    (values ? values->append(field.known == http::Known::cookie ? "; " : ",") : values.emplace()) += field.value;
  }
  return values;
}

std::optional<std::string> first_parameter(const http::Head& request, std::string_view name) {
  return http::query_parameter(request.query(), name);
}

// Rules that follow each other mostly ask about the same name, so the last value is kept.
template <auto read>
class Values {
 public:
  Outcome test(const std::vector<Rule::Condition>& conditions, const http::Head& request,
               policy::Regex::Allowance* shared) {
    for (const Rule::Condition& condition : conditions) {
      if (!name_ || *name_ != condition.name) value_ = read(request, condition.name);
      name_ = &condition.name;
      if (!value_ || (!condition.pattern && *value_ != condition.value)) return Outcome::no;
      const Outcome outcome = condition.pattern ? condition.pattern->match(*value_, nullptr, shared) : Outcome::yes;
      if (outcome != Outcome::yes) return outcome;
    }
    return Outcome::yes;
  }

 private:
  const std::string* name_ = nullptr;
  std::optional<std::string> value_;
};

struct Conditions {
  Outcome test(const Rule& rule, const http::Head* request, policy::Regex::Allowance* shared) {
    if (!request || (!rule.method.empty() && rule.method != request->method)) return Outcome::no;
    const Outcome outcome = fields.test(rule.fields, *request, shared);
    return outcome == Outcome::yes ? parameters.test(rule.parameters, *request, shared) : outcome;
  }

  Values<joined_field> fields;
  Values<first_parameter> parameters;
};

uint64_t extend_hash(uint64_t hash, char c) {
  return (hash + static_cast<uint8_t>(net::lower(c))) * 0x9e3779b97f4a7c15;
}

}  // namespace

const RoutePointer& pick_share(const RoutePointer& route) {
  const Rule* rule = Rule::of(*route);
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter)
  if (!rule) return route;
  const RoutePointer* chosen = &route;
  uint64_t total = 0;
  for (const Rule::Share& share : rule->shares) {
    total += share.weight;
    if (net::random_bits() % total < share.weight) chosen = &share.route;
  }
  return *chosen;
}

// Routes by a hash of the text that a path must start with. One pass over a path finds all that could match it.
struct VirtualHost::Index {
  static constexpr uint32_t kNone = UINT32_MAX;

  std::vector<size_t> lengths;
  std::unordered_map<uint64_t, uint32_t> first;  // position
  std::vector<uint32_t> next;                    // by position, the next with the same hash
};

VirtualHost::VirtualHost(std::vector<RoutePointer> routes) : routes_(std::move(routes)) {
  if (routes_.size() < kWorthIndexing) return;
  index_ = std::make_unique<Index>();
  index_->first.reserve(routes_.size());
  index_->next.resize(routes_.size());
  std::set<size_t> lengths;
  for (auto position = static_cast<uint32_t>(routes_.size()); position-- > 0;) {
    const Route& route = *routes_[position];
    const std::string_view start =
        route.match == Route::Match::regex ? policy::literal_start_of(route.path) : route.path;
    uint64_t hash = 0;
    for (const char c : start) hash = extend_hash(hash, c);
    index_->next[position] = std::exchange(index_->first.try_emplace(hash, Index::kNone).first->second, position);
    lengths.insert(start.size());
  }
  index_->lengths.assign(lengths.begin(), lengths.end());
}

VirtualHost::~VirtualHost() = default;

uint32_t VirtualHost::oldest() const {
  uint32_t oldest = UINT32_MAX;
  for (const RoutePointer& route : routes_) oldest = std::min(oldest, route->created);
  return oldest;
}

VirtualHost::Found VirtualHost::find(std::string_view decoded_path, policy::Regex::Allowance* shared,
                                     const http::Head* request) const {
  Conditions conditions;
  Found first;
  const auto consider = [&](const RoutePointer& route) {
    Outcome outcome = test(*route, decoded_path, shared);
    if (outcome == Outcome::yes && route->is_rule) outcome = conditions.test(*Rule::of(*route), request, shared);
    if (outcome != Outcome::no) first = {&route, outcome == Outcome::too_costly ? &route : nullptr};
  };
  if (!index_) {
    for (auto route = routes_.begin(); route != routes_.end() && !first.route; ++route) consider(*route);
  } else {
    uint64_t hash = 0;
    size_t hashed = 0;
    boost::container::small_vector<uint32_t, 8> chains;
    for (const size_t length : index_->lengths) {
      if (length > decoded_path.size()) break;
      while (hashed < length) hash = extend_hash(hash, decoded_path[hashed++]);
      if (const auto found = index_->first.find(hash); found != index_->first.end()) chains.push_back(found->second);
    }
    // Strictly in order, or another tenant's later patterns could use up the allowance, and the time.
    std::make_heap(chains.begin(), chains.end(), std::greater());
    while (!first.route && !chains.empty() && chains.front() != Index::kNone) {
      std::pop_heap(chains.begin(), chains.end(), std::greater());
      consider(routes_[std::exchange(chains.back(), index_->next[chains.back()])]);
      std::push_heap(chains.begin(), chains.end(), std::greater());
    }
  }
  return first.too_costly ? Found{nullptr, first.route} : first;
}

}  // namespace fairlead::proxy
