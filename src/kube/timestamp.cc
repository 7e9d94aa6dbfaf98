#include "kube/timestamp.h"

#include <chrono>
#include <ctime>

#include "net/ascii.h"
#include "net/calendar.h"

namespace fairlead::kube {

std::optional<int64_t> parse_timestamp(const std::string& text) {
  std::tm time{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &time);
  while (rest && (*rest == '.' || net::is_digit(*rest))) ++rest;
  if (rest) rest = strptime(rest, "%z", &time);
  if (!rest || *rest != '\0') return std::nullopt;
  const int64_t offset = time.tm_gmtoff;
  return timegm(&time) - offset;
}

std::string timestamp_now() { return net::utc_now<std::chrono::microseconds>(); }

}  // namespace fairlead::kube
