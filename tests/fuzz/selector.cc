// No selector makes the parser fail, and one that is repeated selects the same.
#include "api_proxy/selector.h"

#include <cstdint>
#include <cstdlib>

using namespace fairlead::api_proxy;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  constexpr std::string_view kLabels = R"({"a":"1","b":"","x.io/c":"d"})";
  const std::string text(reinterpret_cast<const char*>(bytes), size);
  const auto once = LabelSelector::parse(text);
  const auto twice = LabelSelector::parse(text + ',' + text);
  if (once && twice && once->matches(kLabels) != twice->matches(kLabels)) std::abort();
  if (const auto fields = FieldSelector::parse(text)) fields->matches("a", "b");
  return 0;
}
