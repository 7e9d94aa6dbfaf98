#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct pcre2_real_code_8;

namespace fairlead::policy {

// `$0` to `$9`. Each is a part of the subject, or empty.
using Groups = std::array<std::string_view, 10>;

// A PCRE pattern from a tenant, so every match has a step limit.
class Regex {
 public:
  enum class Use {
    path,    // anchored at the start, in any letter case
    search,  // anywhere, as written
    whole,   // all of the subject, as written
  };
  enum class Outcome { no, yes, too_costly };

  // Throws std::invalid_argument.
  Regex(std::string_view pattern, Use use);

  // Bytes looked at and steps taken, which several matches for one request can share. About a millisecond.
  struct Allowance {
    int64_t left = 1'000'000;
  };

  Outcome match(std::string_view subject, Groups* groups = nullptr, Allowance* shared = nullptr) const;

 private:
  struct Free {
    void operator()(pcre2_real_code_8* code) const;
  };
  std::unique_ptr<pcre2_real_code_8, Free> code_;
};

// The text that every match of a path pattern starts with, letter case aside.
std::string_view literal_start_of(std::string_view pattern);

}  // namespace fairlead::policy
