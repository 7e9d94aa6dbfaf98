#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kube/objects.h"

namespace fairlead::kube {

struct Manifest {
  std::vector<Object> objects{};    // malformed ones too, if they have a name
  std::vector<Problem> problems{};  // other than those in `objects`
  bool readable = true;             // false if any of it is not YAML or JSON
  bool whole = true;                // false if an object of ours may have been lost to a problem
};

// Reads YAML or JSON: one or more documents, each an object or a List. Other kinds are passed over.
Manifest parse_manifest(std::string_view text, const std::string& file);

}  // namespace fairlead::kube
