#pragma once

#include <string>
#include <string_view>

// Finds the parts of JSON where they lie, so that an object can be kept or edited without changing any other byte.
// It takes all that is JSON, and validates nothing.
namespace fairlead::kube {

// Walks the members of an object or the elements of an array. Anything else has none.
class JsonParts {
 public:
  explicit JsonParts(std::string_view container);

  bool next();
  bool is(std::string_view name) const;
  std::string_view name() const { return name_; }  // with its quotes
  std::string_view value() const { return value_; }
  // After the last next(): the text from the closing bracket on. Empty if there is no such bracket.
  std::string_view closing() const { return rest_; }

 private:
  std::string_view rest_;
  std::string_view name_;
  std::string_view value_;
  bool named_ = false;
};

// The last member of that name, as Go reads it. Empty if there is none.
std::string_view json_member(std::string_view object, std::string_view name);
// What a string stands for, nothing for null, and any other value as it is written.
std::string json_text(std::string_view value);

// These take an empty text or null for an empty container, and return what is not a container of the kind unchanged.
std::string with_json_member(std::string_view object, std::string_view name, std::string_view value);
std::string with_json_element(std::string_view array, std::string_view value);

// Compact JSON, laid out as the API server does for curl and browsers. `depth` is that of the first line.
std::string indent_json(std::string_view compact, size_t depth = 0);

}  // namespace fairlead::kube
