#pragma once

#include "api_proxy/cache.h"
#include "api_proxy/dependents.h"
#include "api_proxy/gate.h"
#include "client/client.h"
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
  net::Time quiet_until;  // failures are logged only so often
};

}  // namespace fairlead::api_proxy
