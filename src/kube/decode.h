#pragma once

#include "kube/node.h"
#include "kube/objects.h"

namespace fairlead::kube {

// The one reading of each kind, for files and the cluster alike. `file` is empty for the cluster. It never fails:
// what is wrong goes into the object's `problem`.
Object decode(Kind kind, const Node& node, const Text& file = {});

// Sorted, without repeats, and joined by commas: the form of Ingress::published.
Text join_addresses(std::vector<std::string> addresses);

}  // namespace fairlead::kube
