#include <algorithm>
#include <nlohmann/json.hpp>

#include "kube/node.h"

namespace fairlead::kube {
namespace {

using Json = nlohmann::json;

// An iterator whose position the events can see, since the parser tells them none.
struct Cursor {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  reference operator*() const { return **at; }
  Cursor& operator++() {
    ++*at;
    return *this;
  }
  bool operator==(const Cursor& other) const { return *at == *other.at; }

  const char** at;
};

class Reader {
 public:
  Reader(std::string_view text, NodeBuilder& builder)
      : builder_(builder), at_(text.data()), counted_(at_), end_(at_ + text.size()) {}

  void read() {
    while (std::string_view(at_, end_).find_first_not_of(" \t\r\n") != std::string_view::npos) {
      Json::sax_parse(Cursor{&at_}, Cursor{&end_}, this, Json::input_format_t::json, false);
    }
  }

  bool null() { return add(Node::Type::null, {}); }
  bool boolean(bool value) { return add(Node::Type::scalar, value ? "true" : "false"); }
  bool number_integer(int64_t value) { return add(Node::Type::scalar, std::to_string(value)); }
  bool number_unsigned(uint64_t value) { return add(Node::Type::scalar, std::to_string(value)); }
  bool number_float(double, const std::string& text) { return add(Node::Type::scalar, text); }
  bool string(const std::string& text) { return add(Node::Type::scalar, text); }
  bool key(const std::string& text) {
    string(text);
    at_managed_fields_ = text == "managedFields";
    return true;
  }
  bool binary(const Json::binary_t&) { return null(); }
  bool start_object(size_t) { return open(Node::Type::map); }
  bool start_array(size_t) { return open(Node::Type::list); }
  bool end_object() {
    skipped_depth_ > 0 ? void(--skipped_depth_) : builder_.close();
    return true;
  }
  bool end_array() { return end_object(); }
  bool parse_error(size_t, const std::string&, const Json::exception& error) {
    // It reads "... - CAUSE; last read: 'INPUT'; expected ...".
    std::string_view cause = error.what();
    const size_t dash = cause.find(" - ");
    cause = dash == std::string_view::npos ? "a number is too large" : cause.substr(dash + 3);
    throw SyntaxError(line(), "not valid JSON: " + std::string(cause.substr(0, cause.find("; last read"))));
  }

 private:
  bool open(Node::Type type) {
    const bool skips = std::exchange(at_managed_fields_, false) || skipped_depth_ > 0;
    skips ? void(null()) : builder_.open(type, line());
    if (skips) ++skipped_depth_;
    return true;
  }
  bool add(Node::Type type, std::string text) {
    at_managed_fields_ = false;
    if (skipped_depth_ == 0) builder_.add({.type = type, .line = line(), .text = std::move(text)});
    return true;
  }
  uint32_t line() {
    line_ += static_cast<uint32_t>(std::count(std::exchange(counted_, at_), at_, '\n'));
    return line_;
  }

  NodeBuilder& builder_;
  const char* at_;
  const char* counted_;
  const char* end_;
  uint32_t line_ = 1;
  // Nothing here needs `managedFields`, which is often half of an object, and which its author may nest at will.
  bool at_managed_fields_ = false;
  size_t skipped_depth_ = 0;
};

}  // namespace

void read_json(std::string_view text, NodeBuilder& builder) { Reader(text, builder).read(); }

Node parse_json(std::string_view text) {
  Node value;
  NodeBuilder builder;
  builder.on_document = [&](Node document) { value = std::move(document); };
  try {
    read_json(text, builder);
  } catch (const SyntaxError&) {
    return {};
  }
  return value;
}

}  // namespace fairlead::kube
