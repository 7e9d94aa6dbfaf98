#pragma once

#include "gateway_api/terms.h"
#include "proxy/route_table.h"

namespace fairlead::gateway_api {

// Which requests one entry of `matches` takes.
struct Match {
  proxy::Rule rule{};
  uint32_t rank = 0;    // among routes of its kind, the greater comes first
  std::string label{};  // for people
};

// A null node matches everything. Throws Invalid.
Match read_match(Kind kind, const Node& match, ingress::Pool& pool);

}  // namespace fairlead::gateway_api
