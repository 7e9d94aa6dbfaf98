#pragma once

#include <string_view>
#include <vector>

#include "kube/text.h"

namespace fairlead::ingress {

// From `unsupported` on, a finding is a problem, which `serve` tells as well as `check`.
enum class Verdict : uint8_t { applied, needless, notice, unsupported, broken, closed };

// What became of one annotation, path or setting.
struct Finding {
  Finding(Verdict its_verdict, std::string_view its_subject, std::string_view its_detail)
      : verdict(its_verdict), subject(its_subject), detail(its_detail) {}

  bool is_problem() const { return verdict >= Verdict::unsupported; }
  bool is_failure() const { return verdict >= Verdict::broken; }
  std::string text() const { return subject.str() + ": " + detail.str(); }
  bool operator==(const Finding&) const = default;

  Verdict verdict;
  kube::Text subject;
  kube::Text detail;
};

using Findings = std::vector<Finding>;

}  // namespace fairlead::ingress
