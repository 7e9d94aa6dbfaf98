#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "kube/objects.h"
#include "net/diagnostics.h"

namespace fairlead::kube {

// What is wrong now, by subject. A problem is said when it appears, and not again while it lasts.
class ProblemLog {
 public:
  explicit ProblemLog(bool quiet = false) : quiet_(quiet) {}

  void set(const std::string& subject, std::vector<Problem> problems) {
    std::vector<Problem>& known = problems_[subject];
    for (const Problem& problem : problems) {
      if (!std::ranges::contains(known, problem)) say(problem.text());
    }
    known = std::move(problems);
    if (known.empty()) problems_.erase(subject);
  }
  // For a trouble whose wording varies from one try to the next.
  void set_once(const std::string& subject, Problem problem) {
    if (!problems_.contains(subject)) set(subject, {std::move(problem)});
  }
  // Whether there was anything.
  bool clear(const std::string& subject) { return problems_.erase(subject) > 0; }
  void say(std::string_view message) const {
    if (!quiet_) net::say(message);
  }

  std::vector<Problem> all() const {
    std::vector<Problem> all;
    for (const auto& [subject, problems] : problems_) all.insert(all.end(), problems.begin(), problems.end());
    return all;
  }

 private:
  bool quiet_;
  std::map<std::string, std::vector<Problem>> problems_;
};

}  // namespace fairlead::kube
