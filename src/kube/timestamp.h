#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace fairlead::kube {

// RFC 3339, to seconds since 1970.
std::optional<int64_t> parse_timestamp(const std::string& text);
// In UTC, with the microseconds that a Lease needs.
std::string timestamp_now();

}  // namespace fairlead::kube
