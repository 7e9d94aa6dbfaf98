#include "kube/node.h"

#include <algorithm>
#include <utility>

#include "net/ascii.h"

namespace fairlead::kube {
namespace {

constexpr size_t kMostDepth = 100;

bool is_any_of(std::string_view text, std::initializer_list<std::string_view> spellings) {
  return std::ranges::any_of(spellings, [&](std::string_view spelling) { return net::equals_nocase(text, spelling); });
}

// YAML's `<<`. What the map says itself wins, and so does the earlier of two sources.
void merge(std::vector<Node>& merged, Node source) {
  if (source.type == Node::Type::list) {
    for (Node& part : source.children) merge(merged, std::move(part));
  } else {
    merged.insert(merged.end(), std::move_iterator(source.children.rbegin()),
                  std::move_iterator(source.children.rend()));
  }
}

}  // namespace

const Node& Node::operator[](std::string_view name) const {
  static const Node absent;
  const auto found =
      std::find_if(children.rbegin(), children.rend(), [&](const Node& child) { return child.key == name; });
  return found == children.rend() ? absent : *found;
}

bool Node::is_true() const { return is_any_of(text, {"true", "yes", "on", "y"}); }
bool Node::is_false() const { return is_any_of(text, {"false", "no", "off", "n"}); }

void NodeBuilder::open(Node::Type type, uint32_t line) {
  if (open_.size() == kMostDepth) throw SyntaxError(line, "it is nested more than 100 levels deep");
  open_.push_back({{type, line}});
  open_.back().values_before = values_;
}

const Node& NodeBuilder::innermost() {
  Open& map = open_.back();
  map.children.insert(map.children.begin(), std::move_iterator(map.merged.rbegin()),
                      std::move_iterator(map.merged.rend()));
  map.merged.clear();
  return map;
}

void NodeBuilder::close() {
  innermost();
  Node node = std::move(open_.back());
  open_.pop_back();
  add(std::move(node));
}

// kubectl writes `kind` after `items`.
bool NodeBuilder::is_in_list_items() const {
  if (open_.size() != 2 || open_[1].type != Node::Type::list || open_[0].next_key.text != "items") return false;
  constexpr size_t kMostMembersOfList = 16;  // they are searched for each item
  if (open_[0].children.size() > kMostMembersOfList) return false;
  const Node& kind = open_[0]["kind"];
  return kind.is_null() || kind.text.ends_with("List");
}

void NodeBuilder::add(Node node) {
  if (open_.empty()) {
    values_ = 0;
    return on_document(std::move(node));
  }
  if (on_item && is_in_list_items()) {
    values_ = open_[1].values_before;
    return on_item(open_[0], node);
  }
  Open& parent = open_.back();
  if (parent.type == Node::Type::map) {
    if (!std::exchange(parent.has_key, !parent.has_key)) {
      if (node.type == Node::Type::map)
        throw SyntaxError(node.line, "`{{` begins a template; render it first, as with `helm template`");
      parent.next_key = std::move(node);
      return;
    }
    if (parent.next_key.text == "<<" && node.type != Node::Type::scalar) return merge(parent.merged, std::move(node));
    node.key = std::move(parent.next_key.text);
    node.bare_key = parent.next_key.bare;
    node.line = parent.next_key.line;
  }
  if (++values_ > kMostValues) throw SyntaxError(node.line, "one object has more than a million values");
  parent.children.push_back(std::move(node));
}

}  // namespace fairlead::kube
