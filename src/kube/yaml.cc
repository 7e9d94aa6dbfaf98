#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <array>
#include <bit>
#include <istream>
#include <map>
#include <utility>

#include "kube/node.h"
#include "net/ascii.h"
#include "net/digest.h"

namespace fairlead::kube {
namespace {

// Aliases are copied, and a few lines of them can stand for billions of values.
constexpr size_t kMostCopiedBytes = 32 * 1024 * 1024;
constexpr size_t kMostCopiedDepth = 100;

// Inside brackets, yaml-cpp may scan to their end before its first event, and keeps about 250 bytes for each mark. So
// the text is handed over in pieces, for as long as events keep up.
class Feed final : public std::streambuf {
 public:
  Feed(std::string_view text, uint32_t first_line) : rest_(text), line_(first_line) {}

  void note_event(uint32_t line) {
    marks_ = 0;
    line_ = line;
  }

 private:
  int_type underflow() override {
    if (rest_.empty()) return traits_type::eof();
    const size_t size = rest_.copy(piece_.data(), piece_.size());
    for (const char c : rest_.substr(0, size)) marks_ += std::string_view("[]{},:?&*!#'\"").contains(c) ? 1U : 0U;
    if (marks_ > NodeBuilder::kMostValues)
      throw SyntaxError(line_, "one value has more than a million brackets, commas and other marks");
    rest_.remove_prefix(size);
    setg(piece_.data(), piece_.data(), piece_.data() + size);
    return traits_type::to_int_type(piece_[0]);
  }

  std::string_view rest_;
  uint32_t line_;
  size_t marks_ = 0;
  std::array<char, 4096> piece_;
};

// For the escapes \N and \_, yaml-cpp gives only the last byte of U+0085 and U+00A0.
std::string with_whole_characters(std::string text) {
  if (!net::any_byte(text, [](uint8_t byte) { return byte == 0x85 || byte == 0xa0; })) return text;
  std::string whole;
  int owed = 0;  // bytes of the character that has begun
  for (const char c : text) {
    const int ones = std::countl_one(static_cast<uint8_t>(c));
    if (owed == 0 && (c == '\x85' || c == '\xa0')) whole += '\xc2';
    owed = std::max((ones == 1 ? owed : ones) - 1, 0);
    whole += c;
  }
  return whole;
}

class YamlReader final : public YAML::EventHandler {
 public:
  YamlReader(NodeBuilder& builder, Feed& feed, uint32_t first_line)
      : builder_(builder), feed_(feed), first_line_(first_line) {}

  uint32_t line_of(const YAML::Mark& mark) const { return first_line_ + static_cast<uint32_t>(std::max(mark.line, 0)); }

 private:
  using Mark = const YAML::Mark&;
  using Anchor = YAML::anchor_t;

  void OnDocumentStart(Mark mark) override {
    // At a stray comma, yaml-cpp finds empty documents for ever.
    if (std::exchange(document_start_, mark.pos) == mark.pos)
      throw SyntaxError(line_of(mark), "not valid YAML: a stray character");
    anchors_.clear();
  }
  void OnDocumentEnd() override {}
  void OnNull(Mark mark, Anchor anchor) override { add({.line = line_of(mark)}, anchor); }
  void OnScalar(Mark mark, const std::string& tag, Anchor anchor, const std::string& text) override {
    const auto is = [&tag](const char* type) { return tag == std::string("tag:yaml.org,2002:") + type; };
    const bool tagged = tag.size() > 1;
    add({.type = Node::Type::scalar,
         .line = line_of(mark),
         .bare = tagged ? is("int") || is("float") || is("bool") : tag == "?",
         .text = tagged && is("binary") ? net::base64_decode(text).value_or(text) : with_whole_characters(text)},
        anchor);
  }
  void OnAlias(Mark mark, Anchor anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw SyntaxError(line_of(mark), "an alias stands inside its own anchor");
    charge(found->second, line_of(mark));
    builder_.add(found->second);
  }
  void OnSequenceStart(Mark mark, const std::string&, Anchor anchor, YAML::EmitterStyle::value) override {
    open(Node::Type::list, mark, anchor);
  }
  void OnMapStart(Mark mark, const std::string&, Anchor anchor, YAML::EmitterStyle::value) override {
    open(Node::Type::map, mark, anchor);
  }
  void OnSequenceEnd() override { OnMapEnd(); }
  void OnMapEnd() override {
    remember(builder_.innermost(), open_anchors_.back());
    open_anchors_.pop_back();
    builder_.close();
  }

  void open(Node::Type type, Mark mark, Anchor anchor) {
    builder_.open(type, line_of(mark));
    open_anchors_.push_back(anchor);
  }
  void add(Node node, Anchor anchor) {
    feed_.note_event(node.line);
    remember(node, anchor);
    builder_.add(std::move(node));
  }
  void remember(const Node& node, Anchor anchor) {
    if (anchor == YAML::NullAnchor) return;
    charge(node, node.line);
    anchors_[anchor] = node;
  }
  void charge(const Node& node, uint32_t line, size_t depth = 0) {
    copied_ += sizeof(Node) + node.key.size() + node.text.size();
    if (copied_ > kMostCopiedBytes || depth > kMostCopiedDepth)
      throw SyntaxError(line, "its aliases expand to more than 32 MiB or 100 levels");
    for (const Node& child : node.children) charge(child, line, depth + 1);
  }

  NodeBuilder& builder_;
  Feed& feed_;
  uint32_t first_line_;
  int document_start_ = -1;
  std::vector<Anchor> open_anchors_;
  std::map<Anchor, Node> anchors_;
  size_t copied_ = 0;
};

// The parser may stumble a line later.
std::string unseen_cause(std::string_view text, int index_of_line) {
  for (int index = 0; index <= index_of_line && !text.empty(); ++index) {
    const std::string_view line = net::take_until(text, '\n');
    if (index + 1 < index_of_line) continue;
    if (line.starts_with('\t')) return "; indent with spaces, not tabs";
    if (line.contains("\xC2\xA0")) return "; replace the non-breaking space";
  }
  return {};
}

}  // namespace

void read_yaml(std::string_view text, NodeBuilder& builder, uint32_t first_line) {
  Feed feed(text, first_line);
  std::istream input(&feed);
  YamlReader reader(builder, feed, first_line);
  try {
    for (YAML::Parser parser(input); parser.HandleNextDocument(reader);) {
    }
  } catch (const YAML::Exception& error) {
    // What follows a colon is quoted from the input.
    throw SyntaxError(reader.line_of(error.mark), "not valid YAML: " + error.msg.substr(0, error.msg.find(':')) +
                                                      unseen_cause(text, error.mark.line));
  }
}

}  // namespace fairlead::kube
