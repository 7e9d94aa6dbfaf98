#include "kube/json_spans.h"

#include "http/json_text.h"
#include "kube/node.h"
#include "net/ascii.h"

namespace fairlead::kube {
namespace {

constexpr bool is_json_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

void skip_space_and(std::string_view& text, char separator) {
  while (!text.empty() && (is_json_space(text[0]) || text[0] == separator)) text.remove_prefix(1);
}

// The position of the quote that closes the one at `open`, or the size of the text.
size_t closing_quote(std::string_view text, size_t open) {
  for (size_t at = open; (at = text.find('"', at + 1)) != std::string_view::npos;) {
    size_t before = at;
    while (text[before - 1] == '\\') --before;
    if ((at - before) % 2 == 0) return at;
  }
  return text.size();
}

std::string_view take_value(std::string_view& text) {
  size_t end = 0;
  for (size_t depth = 0; end < text.size(); ++end) {
    const char c = text[end];
    if (c == '"') {
      end = closing_quote(text, end);
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if (c == '}' || c == ']') {
      if (depth-- == 0) break;
    } else if (depth == 0 && (c == ',' || c == ':' || is_json_space(c))) {
      break;
    }
  }
  const std::string_view value = text.substr(0, end);
  text.remove_prefix(value.size());
  return value;
}

std::string with_last_part(std::string_view container, std::string_view brackets, std::string_view part) {
  if (container.empty() || container == "null") container = brackets;
  JsonParts parts(container);
  bool any = false;
  while (parts.next()) any = true;
  if (!parts.closing().starts_with(brackets[1])) return std::string(container);
  container.remove_suffix(parts.closing().size());
  return std::string(container).append(any ? "," : "").append(part).append(parts.closing());
}

}  // namespace

JsonParts::JsonParts(std::string_view container) {
  skip_space_and(container, ' ');
  named_ = container.starts_with('{');
  if (named_ || container.starts_with('[')) rest_ = container.substr(1);
}

bool JsonParts::next() {
  skip_space_and(rest_, ',');
  if (rest_.starts_with(named_ ? '}' : ']')) return false;
  if (named_) {
    name_ = take_value(rest_);
    skip_space_and(rest_, ':');
  }
  value_ = take_value(rest_);
  if (value_.empty()) rest_ = {};
  return !value_.empty();
}

bool JsonParts::is(std::string_view name) const {
  if (name_.size() == name.size() + 2 && name_.substr(1, name.size()) == name) return true;
  return name_.size() > name.size() + 2 && name_.contains('\\') && json_text(name_) == name;
}

std::string_view json_member(std::string_view object, std::string_view name) {
  std::string_view found;
  for (JsonParts parts(object); parts.next();) {
    if (parts.is(name)) found = parts.value();
  }
  return found;
}

std::string json_text(std::string_view value) {
  if (value.size() < 2 || value[0] != '"') return std::string(value == "null" ? "" : value);
  return value.contains('\\') ? parse_json(value).text : std::string(value.substr(1, value.size() - 2));
}

std::string with_json_member(std::string_view object, std::string_view name, std::string_view value) {
  const std::string_view old = json_member(object, name);
  if (old.empty()) return with_last_part(object, "{}", http::json_string(name).append(":").append(value));
  return std::string(object).replace(static_cast<size_t>(old.data() - object.data()), old.size(), value);
}

std::string with_json_element(std::string_view array, std::string_view value) {
  return with_last_part(array, "[]", value);
}

std::string indent_json(std::string_view compact, size_t depth) {
  std::string text;
  const auto new_line = [&] { text.append("\n").append(2 * depth, ' '); };
  for (size_t at = 0; at < compact.size(); ++at) {
    const char c = compact[at];
    const std::string_view pair = compact.substr(at, 2);
    if (c == '"' || pair == "{}" || pair == "[]") {
      const size_t last = c == '"' ? closing_quote(compact, at) : at + 1;
      text += compact.substr(at, last + 1 - at);
      at = last;
      continue;
    }
    if ((c == '}' || c == ']') && depth > 0) {
      --depth;
      new_line();
    }
    if (!is_json_space(c)) text += c;
    if (c == ':') text += ' ';
    if (c == '{' || c == '[') ++depth;
    if (c == '{' || c == '[' || c == ',') new_line();
  }
  return text;
}

}  // namespace fairlead::kube
