#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fairlead::api_proxy {

// A label selector. What cannot be parsed is left for the API server to judge.
class LabelSelector {
 public:
  static std::optional<LabelSelector> parse(std::string_view text);
  // `labels` is a JSON object as the API server writes it, or empty.
  bool matches(std::string_view labels) const;

 private:
  class Parser;
  enum class Test { exists, absent, in, not_in, greater, less };
  struct Requirement {
    bool holds_for(std::optional<std::string_view> value) const;

    std::string key;
    Test test = Test::exists;
    std::vector<std::string> values{};
  };

  std::vector<Requirement> requirements_;
};

// A field selector, on the two fields that every kind has.
class FieldSelector {
 public:
  static std::optional<FieldSelector> parse(std::string_view text);
  bool matches(std::string_view ns, std::string_view name) const;
  bool tests_namespace() const;

 private:
  struct Term {
    bool of_namespace;
    bool equal;
    std::string value;
  };

  std::vector<Term> terms_;
};

}  // namespace fairlead::api_proxy
