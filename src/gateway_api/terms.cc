#include "gateway_api/terms.h"

#include "net/number.h"
#include "proxy/route_table.h"

namespace fairlead::gateway_api {
namespace {

constexpr std::string_view kNameLabel = "kubernetes.io/metadata.name";

bool selects(const Node& selector, const Text& ns, const kube::Store& store) {
  const kube::Packed* object = store.packed(Kind::name_space, {{}, ns});
  Node labels = object ? kube::spec_of(*object) : Node();
  labels.children.push_back({.type = Node::Type::scalar, .key = std::string(kNameLabel), .text = ns.str()});
  const auto has = [&](const Node& label) {
    return !labels[label.key].is_null() && labels[label.key].text == label.text;
  };
  const auto holds = [&](const Node& expression) {
    const std::string& relation = expression["operator"].text;
    const Node& value = labels[expression["key"].text];
    // Labels that could not be read are not known to be absent.
    if (value.is_null()) return object && (relation == "NotIn" || relation == "DoesNotExist");
    const bool listed = std::ranges::contains(expression["values"].children, value.text, &Node::text);
    return relation == "Exists" || relation == (listed ? "In" : "NotIn");
  };
  return !selector.is_null() && std::ranges::all_of(selector["matchLabels"].children, has) &&
         std::ranges::all_of(selector["matchExpressions"].children, holds);
}

}  // namespace

bool Seniority::operator<(const Seniority& other) const {
  if (created != other.created) return created < other.created;
  // As text, `a-b/x` comes before `a/x`.
  return key.ns == other.key.ns ? key.name < other.key.name : key.text() < other.key.text();
}

bool covers(std::string_view pattern, std::string_view name) {
  return pattern.empty() || pattern == name || (pattern.starts_with('*') && name.ends_with(pattern.substr(1)));
}

std::string wider_than(std::string_view name) {
  const size_t dot = name.find('.', name.starts_with('*') ? 2 : 0);
  return dot == std::string_view::npos ? "" : '*' + std::string(name.substr(dot));
}

bool admits(const Node& namespaces, const Text& own_ns, const Text& ns, const kube::Store& store) {
  const std::string& from = namespaces["from"].text;
  if (from == "Selector") return selects(namespaces["selector"], ns, store);
  return from == "All" || ((from.empty() || from == "Same") && ns == own_ns);
}

uint32_t number_in(const Node& node) { return net::parse_number<uint32_t>(node.text).value_or(0); }

}  // namespace fairlead::gateway_api
