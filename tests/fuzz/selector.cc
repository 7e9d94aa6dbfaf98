// A selector that the cache answers is one that Kubernetes' grammar allows, and selects what that says.
#include "api_proxy/selector.h"

#include "net/ascii.h"
#include "net/number.h"
#include "policy/regex.h"
#include "support/target.h"

namespace fairlead::fuzz {
namespace {

using Labels = std::map<std::string, std::string, std::less<>>;
using policy::Regex;

bool matches_whole(const Regex& pattern, std::string_view text, policy::Groups* groups = nullptr) {
  return pattern.match(text, groups) == Regex::Outcome::yes;
}

Regex grammar(std::string pattern) {
  for (const auto& [mark, meaning] : {std::pair{'K', "(?:D(?:\\.D)*/)?N"},
                                      {'N', "(?=[-\\w.]{1,63}(?![-\\w.]))[a-zA-Z0-9](?:[-\\w.]*[a-zA-Z0-9])?"},
                                      {'D', "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"},
                                      {'~', "[ \\t\\r\\n]"}}) {
    for (size_t at = 0; (at = pattern.find(mark, at)) != std::string::npos;) pattern.replace(at, 1, meaning);
  }
  return {pattern, Regex::Use::whole};
}

// Nothing if it is not a requirement.
std::optional<bool> requirement_holds(std::string_view text, const Labels& labels) {
  static const Regex presence = grammar("~*(!?)~*(K)~*");
  static const Regex comparison = grammar("~*()(K)~*(==|=|!=|<|>)~*(N|)~*");
  static const Regex membership = grammar("~*()(K)~+(in|notin)~*\\((~*(?:N)?~*(?:,~*(?:N)?~*)*)\\)~*");
  policy::Groups parts;
  if (matches_whole(presence, text, &parts)) return labels.contains(parts[2]) == parts[1].empty();
  if (!matches_whole(comparison, text, &parts) && !matches_whole(membership, text, &parts)) return std::nullopt;
  const auto label = labels.find(parts[2]);
  const std::string_view test = parts[3];
  if (test == "<" || test == ">") {
    const auto bound = net::parse_number<int64_t>(parts[4]);
    if (!bound) return std::nullopt;
    const auto number = label == labels.end() ? std::nullopt : net::parse_number<int64_t>(label->second);
    return number && (test == "<" ? *number < *bound : *number > *bound);
  }
  std::string values(parts[4]);
  std::erase_if(values, [](char c) { return c <= ' '; });
  const bool among = label != labels.end() && std::ranges::contains(split(values, ","), label->second);
  return among != (test == "!=" || test == "notin");
}

bool labels_selected(std::string_view selector, const Labels& labels) {
  if (selector.find_first_not_of(" \t\r\n") == std::string_view::npos) return true;
  bool all = true;
  bool in_brackets = false;
  for (size_t start = 0, at = 0; at <= selector.size(); ++at) {
    const char c = at < selector.size() ? selector[at] : ',';
    in_brackets = at < selector.size() && (c == '(' || (in_brackets && c != ')'));
    if (c != ',' || in_brackets) continue;
    const std::string_view requirement = selector.substr(start, at - start);
    const std::optional<bool> holds = requirement_holds(requirement, labels);
    require(holds.has_value(), "only what Kubernetes takes is answered from the cache", requirement);
    all &= holds == true;
    start = at + 1;
  }
  return all;
}

bool fields_selected(std::string_view selector, std::string_view ns, std::string_view name) {
  static const Regex term(R"(metadata\.(name|namespace)(!=|==|=)([^=\\]*))", Regex::Use::whole);
  bool all = true;
  for (const std::string_view text : split(selector, ",")) {
    if (text.empty()) continue;
    policy::Groups parts;
    require(matches_whole(term, text, &parts), "only what Kubernetes takes is answered from the cache", text);
    all &= ((parts[1] == "name" ? name : ns) == parts[3]) == (parts[2] != "!=");
  }
  return all;
}

void fuzz_selector(std::string_view input) {
  if (input.size() > 400) return;  // the patterns here have a step limit
  if (const auto selector = api_proxy::LabelSelector::parse(input)) {
    for (const Labels& labels :
         {Labels{}, Labels{{"a", "1"}, {"b", ""}, {"x.io/c", "d"}}, Labels{{"a", "b"}, {"in", "07"}}}) {
      std::string json;
      for (const auto& [key, value] : labels)
        json.append(json.empty() ? "{\"" : ",\"").append(key).append("\":\"").append(value).append("\"");
      if (!json.empty()) json += '}';
      require(selector->matches(json) == labels_selected(input, labels), "labels are selected as by Kubernetes", json);
    }
  }
  if (const auto selector = api_proxy::FieldSelector::parse(input)) {
    for (const auto& [ns, name] : {std::pair{"", "a"}, {"a", "b"}, {"b", "a:b"}}) {
      require(selector->matches(ns, name) == fields_selected(input, ns, name), "fields are selected as by Kubernetes");
    }
  }
}

const Target kSelector("selector", fuzz_selector);

}  // namespace
}  // namespace fairlead::fuzz
