#include "kube/fields.h"

#include <algorithm>
#include <format>

#include "net/joined.h"
#include "net/number.h"

namespace fairlead::kube {
namespace {

// Such as `.spec.rules[0].host`.
std::optional<std::string> path_to(const Node& target, const Node& from) {
  if (&from == &target) return "";
  for (const Node& child : from.children) {
    if (const auto rest = path_to(target, child)) {
      return (from.type == Node::Type::map ? '.' + child.key : std::format("[{}]", &child - from.children.data())) +
             *rest;
    }
  }
  return std::nullopt;
}

}  // namespace

void Fields::fail(const Node& node, std::string_view what) {
  if (!object_.problem.empty()) return;
  const std::string path = path_to(node, root_).value_or("");
  object_.problem = Text(std::format("{} {}", path.empty() ? "it" : path.substr(1), what));
  if (node.line != 0) object_.origin.line = node.line;
}

const Node& Fields::expect(const Node& node, Node::Type type, std::string_view what) {
  static const Node nothing;
  const bool fits = node.type == type || node.is_null();
  if (!fits) fail(node, what);
  return fits ? node : nothing;  // NOLINT(bugprone-return-const-ref-from-parameter): nodes are parts of root_
}

const Node& Fields::map(const Node& node) { return expect(node, Node::Type::map, "must be a map of fields"); }

const Node& Fields::map(const Node& node, std::initializer_list<std::string_view> known) {
  const Node& checked = map(node);
  for (const Node& member : checked.children) {
    if (!std::ranges::contains(known, member.key)) unknown(member, known);
    require_single(checked, member);
  }
  return checked;
}

// As in a cluster, the last one counts. Charts repeat labels, and what `<<` brings in lies on earlier lines.
void Fields::require_single(const Node& parent, const Node& member) {
  const bool is_block = !member.children.empty() && member.key != "labels" && member.line >= parent.line;
  if (is_block && object_.problem.empty() && !object_.origin.from_cluster() && &parent[member.key] != &member)
    fail(member, "is given again further on, which would undo it; join the two");
}

void Fields::unknown(const Node& member, std::span<const std::string_view> known) {
  if (object_.origin.from_cluster()) return;
  fail(member,
       std::format("is not a field here; check its spelling and indentation (fields: {})", net::joined(known, ", ")));
}

std::span<const Node> Fields::list(const Node& node) {
  return expect(node, Node::Type::list, "must be a list").children;
}

const std::string& Fields::string(const Node& node) { return expect(node, Node::Type::scalar, "must be text").text; }

bool Fields::flag(const Node& node, bool if_absent) {
  if (node.is_null()) return if_absent;
  if (!node.is_true() && !node.is_false()) fail(node, "must be true or false");
  return node.is_true();
}

uint16_t Fields::port(const Node& node) {
  const uint16_t number = net::parse_number<uint16_t>(node.text).value_or(0);
  if (number == 0) fail(node, "must be a port number, from 1 to 65535");
  return number;
}

const Node& Fields::required(const Node& parent, std::string_view name) {
  const Node& member = parent[name];
  if (member.is_null() || (member.type == Node::Type::scalar && member.text.empty()))
    fail(parent, std::format("has no {}", name));
  return member;
}

}  // namespace fairlead::kube
