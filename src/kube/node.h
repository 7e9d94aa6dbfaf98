#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace fairlead::kube {

// A value from YAML or JSON, with its line. Scalars stay as they were written: `on` and `1.10` are text.
struct Node {
  enum class Type : uint8_t { null, scalar, list, map };

  // The last member of that name, or a null node.
  const Node& operator[](std::string_view name) const;
  bool is_null() const { return type == Type::null; }
  // In any of YAML 1.1's spellings, as kubectl reads it.
  bool is_true() const;
  bool is_false() const;

  Type type = Type::null;
  uint32_t line = 0;
  bool bare = false;  // a YAML scalar without quotes, which may stand for a number or a boolean
  bool bare_key = false;
  std::string key{};  // in a map
  std::string text{};
  std::vector<Node> children{};
};

// Its message quotes none of the input, which may be secret.
struct SyntaxError : std::runtime_error {
  SyntaxError(uint32_t at, const std::string& what) : std::runtime_error(what), line(at) {}
  uint32_t line;
};

// Makes documents out of a parser's events, within bounds.
class NodeBuilder {
 public:
  static constexpr size_t kMostValues = 1'000'000;

  std::function<void(Node document)> on_document;
  // If set, it is given each item of a List as that is read, so that a long List is never held whole.
  std::function<void(const Node& list, const Node& item)> on_item;

  void open(Node::Type type, uint32_t line);
  // Once it has all its members.
  const Node& innermost();
  void close();
  // In a map, keys and values alternate.
  void add(Node node);
  // Drops a document that was left unfinished.
  void reset() {
    open_.clear();
    values_ = 0;
  }

 private:
  struct Open : Node {
    bool has_key = false;
    Node next_key{};
    std::vector<Node> merged{};  // by `<<`, the strongest first
    size_t values_before = 0;
  };
  bool is_in_list_items() const;

  std::vector<Open> open_;
  size_t values_ = 0;  // that are held
};

// Each reads any number of documents, and throws SyntaxError.
void read_json(std::string_view text, NodeBuilder& builder);
void read_yaml(std::string_view text, NodeBuilder& builder, uint32_t first_line = 1);

// A null node if `text` is not JSON, or is beyond the bounds. Like read_json(), it leaves out `managedFields`.
Node parse_json(std::string_view text);

}  // namespace fairlead::kube
