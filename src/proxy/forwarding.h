#pragma once

#include <string_view>

#include "http/head.h"
#include "server/service.h"

namespace fairlead::proxy {

struct Origin {
  net::Address client;          // port zero if it comes from a forwarding field
  std::string_view request_id;  // these two in the request's arena
  std::string_view claimed_chain;
  bool secure;
};

// Tells the backend who is calling. What the caller said about that is kept only if it is a trusted proxy, and then
// only in the usual spelling, and as far as Settings::belief goes.
Origin set_forwarding_fields(http::Head& request, const server::Caller& caller, const server::Settings& settings);

// See Route::ingress_fields.
void add_ingress_fields(http::Head& request, const Origin& origin, bool full_chain);

// Says which prefix the backend does not see, after any that a trusted proxy removed.
void add_forwarded_prefix(http::Head& request, std::string_view prefix);

}  // namespace fairlead::proxy
