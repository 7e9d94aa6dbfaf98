#include "tunnel/audit.h"

#include <format>

#include "http/json_text.h"
#include "kube/timestamp.h"

namespace fairlead::tunnel {

AuditLine::AuditLine(std::string_view event, const Grant& grant, const Wish& wish, const net::Address& client)
    : line_(std::format(R"({{"time":"{}","audit":"{}")", kube::timestamp_now(), event)) {
  text("user", grant.user.name).text("client", client.ip_text()).text("target", wish.target);
  text("namespace", grant.ns.empty() ? wish.ns : grant.ns).text("pod", grant.ns.empty() ? "" : grant.name);
  if (const uint16_t port = grant.port != 0 ? grant.port : wish.port) number("port", port);
}

AuditLine& AuditLine::text(std::string_view key, std::string_view value) {
  if (!value.empty()) line_ += std::format(R"(,"{}":{})", key, http::json_string(value));
  return *this;
}

AuditLine& AuditLine::number(std::string_view key, uint64_t value) {
  line_ += std::format(R"(,"{}":{})", key, value);
  return *this;
}

}  // namespace fairlead::tunnel
