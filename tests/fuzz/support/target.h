#pragma once

#include <cstdint>
#include <map>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

namespace fairlead::fuzz {

// Defining one adds it to the program. Its name is that of its folder in corpus/.
struct Target {
  using Run = void (*)(std::string_view input);

  Target(std::string_view name, Run run) noexcept { all()[name] = run; }
  static std::map<std::string_view, Run>& all();
};

[[noreturn]] void fail(std::string_view property, std::initializer_list<std::string_view> evidence,
                       std::source_location where);

// These abort, and show the evidence, unless the property holds.
inline void require(bool holds, std::string_view property, std::string_view evidence = {},
                    std::source_location where = std::source_location::current()) {
  if (!holds) fail(property, {evidence}, where);
}
void require_equal(std::string_view got, std::string_view expected, std::string_view property,
                   std::source_location where = std::source_location::current());
void require_prefix(std::string_view got, std::string_view of, std::string_view property,
                    std::source_location where = std::source_location::current());

// The parts between separators, empty ones too.
std::vector<std::string_view> split(std::string_view text, std::string_view separator);
// Removes and returns the first byte, or zero.
uint8_t take_byte(std::string_view& bytes);
std::string big_endian(uint64_t number, size_t size);
uint64_t from_big_endian(std::string_view bytes);

enum class Delivery { whole, in_pieces };
// The same bytes are always cut in the same places.
std::vector<std::string_view> pieces_of(std::string_view bytes, Delivery delivery);

}  // namespace fairlead::fuzz
