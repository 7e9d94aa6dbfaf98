#pragma once

#include <initializer_list>
#include <span>

#include "kube/node.h"
#include "kube/objects.h"

namespace fairlead::kube {

// Reads typed values out of one object. A value of the wrong shape reads as empty, and the first becomes the
// object's problem. Messages name fields and never quote values.
class Fields {
 public:
  Fields(const Node& root, Meta& object) : root_(root), object_(object) {}

  const Node& map(const Node& node);
  // In a file, a member that is not `known` is a problem: a misspelt `annotations` must not open a route.
  const Node& map(const Node& node, std::initializer_list<std::string_view> known);
  void unknown(const Node& member, std::span<const std::string_view> known);
  // In a file, a map or a list must not be given twice.
  void require_single(const Node& parent, const Node& member);
  std::span<const Node> list(const Node& node);
  const std::string& string(const Node& node);
  Text text(const Node& node) { return Text(string(node)); }
  bool flag(const Node& node, bool if_absent);
  uint16_t port(const Node& node);
  // The member, which must be there and not be empty text.
  const Node& required(const Node& parent, std::string_view name);

  void fail(const Node& node, std::string_view what);

 private:
  const Node& expect(const Node& node, Node::Type type, std::string_view what);

  const Node& root_;
  Meta& object_;
};

}  // namespace fairlead::kube
