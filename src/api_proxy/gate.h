#pragma once

#include <optional>

#include "api_proxy/options.h"
#include "api_proxy/owner.h"
#include "policy/regex.h"
#include "stream/ending.h"

namespace fairlead::api_proxy {

// A refusal whose words are for the caller.
inline stream::Ending refusal(int status, std::string why) {
  return {.reason = stream::Reason::bad_request, .detail = std::move(why), .status = status};
}

// Decides who may borrow our credentials, and for what.
class Gate {
 public:
  // Throws std::invalid_argument for a bad pattern, and std::runtime_error for a bad token file.
  explicit Gate(const GateOptions& options);

  // Each returns the refusal, if there is one. The first comes first.
  std::optional<stream::Ending> admit_caller(const http::Head& request);
  // Takes the prefixes and the caller's credentials out of the request, and the owner out of those.
  std::optional<stream::Ending> admit_request(http::Head& request, std::optional<Owner>& owner) const;

 private:
  using Patterns = std::vector<policy::Regex>;

  bool accepts_host(std::string_view authority) const;
  bool accepts_path(std::string_view path) const;
  bool has_token(const http::Head& request);
  void read_token();

  const GateOptions& options_;
  Patterns accept_hosts_;
  Patterns accept_paths_;
  Patterns reject_paths_;
  Patterns reject_methods_;
  std::string token_digest_;
  net::Time token_read_;
};

}  // namespace fairlead::api_proxy
