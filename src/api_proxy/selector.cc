#include "api_proxy/selector.h"

#include "kube/json_spans.h"
#include "kube/resource.h"
#include "net/ascii.h"
#include "net/number.h"

namespace fairlead::api_proxy {
namespace {

// A longer one would cost more for each object than the loop should spend.
constexpr size_t kLongestSelector = 4096;

bool is_word(std::string_view text, std::string_view inner_marks) {
  return !text.empty() && net::is_alphanumeric(text.front()) && net::is_alphanumeric(text.back()) &&
         std::ranges::all_of(text, [&](char c) { return net::is_alphanumeric(c) || inner_marks.contains(c); });
}

bool is_label_value(std::string_view text) { return text.empty() || (text.size() <= 63 && is_word(text, "-_.")); }

bool is_label_key(std::string_view key) {
  if (key.contains('/')) {
    std::string_view domain = net::take_until(key, '/');
    if (!kube::is_object_name(domain) || domain.ends_with('.')) return false;
    while (!domain.empty()) {
      if (!is_word(net::take_until(domain, '.'), "-")) return false;
    }
  }
  return !key.empty() && is_label_value(key);
}

}  // namespace

class LabelSelector::Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  bool at_end() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_.empty();
  }
  bool take(std::string_view symbol) {
    if (at_end() || !rest_.starts_with(symbol)) return false;
    rest_.remove_prefix(symbol.size());
    return true;
  }

  bool read(Requirement& into) {
    const bool negated = take("!");
    into = {word(), negated ? Test::absent : Test::exists};
    if (!is_label_key(into.key)) return false;
    if (negated || at_end() || rest_.starts_with(',')) return true;
    return read_test(into) && std::ranges::all_of(into.values, is_label_value);
  }

 private:
  std::string word() {
    if (at_end()) return {};
    const std::string_view text = rest_.substr(0, rest_.find_first_of(" \t\r\n=!(),<>"));
    rest_.remove_prefix(text.size());
    return std::string(text);
  }

  bool read_test(Requirement& into) {
    for (const auto& [symbol, test] :
         {std::pair{"==", Test::in}, {"=", Test::in}, {"!=", Test::not_in}, {">", Test::greater}, {"<", Test::less}}) {
      if (!take(symbol)) continue;
      into.test = test;
      into.values = {word()};
      return test == Test::in || test == Test::not_in || net::parse_number<int64_t>(into.values[0]);
    }
    const std::string name = word();
    if ((name != "in" && name != "notin") || !take("(")) return false;
    into.test = name == "in" ? Test::in : Test::not_in;
    for (into.values = {word()}; take(",");) {
      if (take(",")) return false;  // releases of Kubernetes differ on two commas in a row
      into.values.push_back(word());
    }
    return take(")");
  }

  std::string_view rest_;
};

std::optional<LabelSelector> LabelSelector::parse(std::string_view text) {
  if (text.size() > kLongestSelector) return std::nullopt;
  LabelSelector selector;
  Parser parser(text);
  if (parser.at_end()) return selector;
  do {
    if (!parser.read(selector.requirements_.emplace_back())) return std::nullopt;
  } while (parser.take(","));
  return parser.at_end() ? std::optional(std::move(selector)) : std::nullopt;
}

bool LabelSelector::Requirement::holds_for(std::optional<std::string_view> value) const {
  if (!value) return test == Test::absent || test == Test::not_in;
  if (test == Test::exists || test == Test::absent) return test == Test::exists;
  if (test == Test::in || test == Test::not_in) {
    return std::ranges::contains(values, *value) == (test == Test::in);
  }
  const auto number = net::parse_number<int64_t>(*value);
  const auto bound = net::parse_number<int64_t>(values[0]);
  return number && (test == Test::greater ? number > bound : number < bound);
}

bool LabelSelector::matches(std::string_view labels) const {
  return std::ranges::all_of(requirements_, [labels](const Requirement& requirement) {
    // No character of a label needs an escape.
    const std::string_view quoted = kube::json_member(labels, requirement.key);
    return requirement.holds_for(quoted.size() < 2 ? std::nullopt : std::optional(quoted.substr(1, quoted.size() - 2)));
  });
}

std::optional<FieldSelector> FieldSelector::parse(std::string_view text) {
  if (text.size() > kLongestSelector) return std::nullopt;
  FieldSelector selector;
  while (!text.empty()) {
    std::string_view value = net::take_until(text, ',');
    std::string_view field = net::take_until(value, '=');
    const bool equal = !field.ends_with('!');
    if (!equal) field.remove_suffix(1);
    if (equal && value.starts_with('=')) value.remove_prefix(1);
    if ((field != "metadata.name" && field != "metadata.namespace") || !is_word(value, "-.:")) return std::nullopt;
    selector.terms_.push_back({field == "metadata.namespace", equal, std::string(value)});
  }
  return selector;
}

bool FieldSelector::matches(std::string_view ns, std::string_view name) const {
  return std::ranges::all_of(
      terms_, [&](const Term& term) { return ((term.of_namespace ? ns : name) == term.value) == term.equal; });
}

bool FieldSelector::tests_namespace() const { return std::ranges::any_of(terms_, &Term::of_namespace); }

}  // namespace fairlead::api_proxy
