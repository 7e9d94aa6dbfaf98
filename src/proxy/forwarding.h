#pragma once

#include <string_view>

#include "http/head.h"
#include "server/service.h"

namespace fairlead::proxy {

struct Origin {
  net::Address client;          // port zero if it comes from a forwarding field
  std::string_view request_id;  // in the request's arena
};

// Tells the backend who is calling. What the caller said about that is kept only if it is a trusted proxy, and then
// only in the usual spelling.
Origin set_forwarding_fields(http::Head& request, const server::Caller& caller, const server::Settings& settings);

// Says which prefix the backend does not see, after any that a trusted proxy removed.
void add_forwarded_prefix(http::Head& request, std::string_view prefix);

}  // namespace fairlead::proxy
