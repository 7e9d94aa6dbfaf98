#pragma once

#include <string>
#include <vector>

#include "net/metrics.h"

namespace fairlead::admin {

// Prometheus' text format, version 0.0.4.
std::string exposition(const std::vector<net::MetricReading>& readings);

}  // namespace fairlead::admin
