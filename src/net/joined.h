#pragma once

#include <format>
#include <string>
#include <string_view>
#include <utility>

namespace fairlead::net {

// Each item as std::format writes it, with `separator` between them.
std::string joined(const auto& items, std::string_view separator) {
  std::string text;
  std::string_view before;
  for (const auto& item : items)
    std::format_to(std::back_inserter(text), "{}{}", std::exchange(before, separator), item);
  return text;
}

}  // namespace fairlead::net
