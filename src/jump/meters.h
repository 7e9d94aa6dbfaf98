#pragma once

#include "net/metrics.h"

namespace fairlead::jump {

enum class Login : uint8_t { accepted, refused, timed_out, crowded_out };
enum class Opening : uint8_t { opened, refused };

struct Meters {
  net::Counter logins{"jump_logins_total",
                      "Logins, by how they ended.",
                      {{"result", {"accepted", "refused", "timed_out", "crowded_out"}}}};
  net::Counter channels{"jump_channels_total", "Requests for channels.", {{"result", {"opened", "refused"}}}};
  net::Gauge connections{"jump_connections", "Clients that are logged in."};
};

}  // namespace fairlead::jump
