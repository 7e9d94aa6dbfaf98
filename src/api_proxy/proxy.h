#pragma once

#include "api_proxy/cache.h"
#include "api_proxy/dependents.h"
#include "api_proxy/gate.h"
#include "client/client.h"
#include "net/diagnostics.h"
#include "proxy/access_log.h"
#include "server/service.h"

namespace fairlead::api_proxy {

// `fairlead api-proxy`: everything lives on one loop, so a write and the reads after it need no lock between them.
struct Proxy final : server::Service {
  // `given` must outlive it.
  Proxy(const server::Settings& settings, const Options& given, const kube::Config& cluster);

  stream::Stream& open(const server::Caller& caller) override;

  const Options& options;
  Gate gate{options.gate};
  kube::ApiClient api;
  client::Client client{std::chrono::seconds(10)};
  Discovery discovery{api};
  Cache cache{api, discovery, options};
  Dependents dependents{api, discovery, options};
  proxy::AccessLog log{nullptr};  // it writes no lines, but counts
  net::Counter answers{"api_proxy_requests_total",
                       "Requests for the API, by whether the cache answered, might have, or could not have.",
                       {{"cache", {"hit", "miss", "forwarded"}}}};
  net::Throttle failure_lines;
};

}  // namespace fairlead::api_proxy
