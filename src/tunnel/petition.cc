#include "tunnel/petition.h"

#include <format>

#include "net/ascii.h"

namespace fairlead::tunnel {

std::optional<std::string> Grant::explain_if_refused(std::string_view failure) const {
  if (!net::to_lower(failure).contains("connection refused")) return std::nullopt;
  return std::format("nothing listens on port {} of {}; start the server there{}", port, place(),
                     ns.empty() ? "" : ", or name its port");
}

}  // namespace fairlead::tunnel
