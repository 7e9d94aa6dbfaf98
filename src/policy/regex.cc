#include "policy/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <cstdlib>
#include <format>
#include <stdexcept>
#include <utility>

#include "net/ascii.h"

namespace fairlead::policy {
namespace {

constexpr uint32_t kMatchLimit = 100'000;
constexpr size_t kLongestPattern = 4096;
constexpr size_t kJitStackSize = 512 * 1024;

// PCRE's own limit counts backtracking but not scanning, so `.*[a-z]*[0-9]` could take seconds within it.
struct Meter {
  static int charge(pcre2_callout_block* step, void* self) {
    Meter& meter = *static_cast<Meter*>(self);
    const auto position = static_cast<int64_t>(step->current_position);
    meter.allowance.left -= kStepCost + std::abs(position - std::exchange(meter.position, position));
    return meter.allowance.left < 0 ? PCRE2_ERROR_MATCHLIMIT : 0;
  }

  static constexpr int64_t kStepCost = 4;
  static constexpr int64_t kStartCost = 100;
  Regex::Allowance& allowance;
  int64_t position = 0;
};

struct Workspace {
  Workspace() {
    pcre2_set_match_limit(context, kMatchLimit);
    pcre2_set_heap_limit(context, 1024);
    pcre2_jit_stack_assign(context, nullptr, stack);
  }
  ~Workspace() {
    pcre2_match_data_free(data);
    pcre2_match_context_free(context);
    pcre2_jit_stack_free(stack);
  }

  pcre2_match_data* data = pcre2_match_data_create(std::tuple_size_v<Groups>, nullptr);
  pcre2_match_context* context = pcre2_match_context_create(nullptr);
  pcre2_jit_stack* stack = pcre2_jit_stack_create(kJitStackSize / 16, kJitStackSize, nullptr);
};

PCRE2_SPTR bytes_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data()); }

bool has_alternative_at_top_level(std::string_view pattern) {
  // These can hide brackets in further ways, so with any of them, any bar counts.
  for (const std::string_view intricate :
       {"\\Q", "\\E", "\\c", "#", " ", "\t", "(*", "(?C", "[:", "[.", "[=", "[]", "[^]"}) {
    if (pattern.contains(intricate)) return pattern.contains('|');
  }
  int depth = 0;
  bool in_class = false;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const char c = pattern[at];
    if (c == '\\') {
      ++at;
    } else if (in_class || c == '[') {
      in_class = c != ']';
    } else {
      depth += c == '(' ? 1 : c == ')' ? -1 : 0;
      if (c == '|' && depth == 0) return true;
    }
  }
  return (in_class || depth != 0) && pattern.contains('|');  // it is malformed, so its bars could be anywhere
}

}  // namespace

void Regex::Free::operator()(pcre2_code* code) const { pcre2_code_free(code); }

Regex::Regex(std::string_view pattern, Use use) {
  if (pattern.size() > kLongestPattern) throw std::invalid_argument("the pattern is longer than 4096 bytes");
  // A decoded path can hold a newline, which must not end `.*` or satisfy `$`.
  constexpr uint32_t kFromStart = PCRE2_ANCHORED | PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY;
  const uint32_t options =
      use == Use::search ? 0 : kFromStart | (use == Use::path ? PCRE2_CASELESS : PCRE2_ENDANCHORED);
  int error = 0;
  size_t offset = 0;
  code_.reset(pcre2_compile(bytes_of(pattern), pattern.size(), options | PCRE2_NEVER_UTF | PCRE2_AUTO_CALLOUT, &error,
                            &offset, nullptr));
  if (!code_) {
    std::array<PCRE2_UCHAR, 160> message{};
    pcre2_get_error_message(error, message.data(), message.size());
    throw std::invalid_argument(
        std::format("bad pattern: {} at offset {}", reinterpret_cast<const char*>(message.data()), offset));
  }
  // Machine code is twenty times the size, and a pattern of several hundred bytes is rare.
  constexpr size_t kLargestForJit = 4096;
  size_t size = 0;
  pcre2_pattern_info(code_.get(), PCRE2_INFO_SIZE, &size);
  if (size <= kLargestForJit) pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
}

Regex::Outcome Regex::match(std::string_view subject, Groups* groups, Allowance* shared) const {
  thread_local const Workspace space;
  Allowance own;
  Meter meter{shared ? *shared : own};
  // PCRE may refuse a subject before its first step, and a host may have any number of patterns.
  meter.allowance.left -= Meter::kStartCost;
  if (meter.allowance.left < 0) return Outcome::too_costly;
  pcre2_set_callout(space.context, Meter::charge, &meter);
  const auto run = [&](auto matcher) {
    return matcher(code_.get(), bytes_of(subject), subject.size(), 0, 0, space.data, space.context);
  };
  int result = run(pcre2_jit_match);  // which skips checks that take as long as a short match
  if (result == PCRE2_ERROR_JIT_BADOPTION) result = run(pcre2_match);
  if (result < 0) return result == PCRE2_ERROR_NOMATCH ? Outcome::no : Outcome::too_costly;
  if (!groups) return Outcome::yes;
  *groups = {};
  const size_t* offsets = pcre2_get_ovector_pointer(space.data);
  const size_t count = result == 0 ? groups->size() : static_cast<size_t>(result);  // zero: there were more
  for (size_t i = 0; i < count; ++i) {
    const size_t begin = offsets[2 * i];
    const size_t end = offsets[2 * i + 1];
    if (begin != PCRE2_UNSET && begin <= end) (*groups)[i] = subject.substr(begin, end - begin);
  }
  return Outcome::yes;
}

std::string_view literal_start_of(std::string_view pattern) {
  if (has_alternative_at_top_level(pattern)) return {};
  if (pattern.starts_with('^')) pattern.remove_prefix(1);
  const size_t end = pattern.find_first_of("\\^$.[|()?*+{");
  if (end == std::string_view::npos) return pattern;
  // A quantifier can also follow a comment or an empty quotation.
  const bool last_is_optional =
      std::string_view("?*{\\").find(pattern[end]) != std::string_view::npos || pattern.substr(end).starts_with("(?");
  return pattern.substr(0, last_is_optional && end > 0 ? end - 1 : end);
}

}  // namespace fairlead::policy
