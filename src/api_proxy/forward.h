#pragma once

#include "api_proxy/proxy.h"

namespace fairlead::api_proxy {

// The end to link a request with that goes to the API server, with our credentials. For a write, `written` is its
// place, and the cache hears of the outcome before the caller does.
stream::Stream& open_forward(Proxy& proxy, std::optional<ApiPath> written);

}  // namespace fairlead::api_proxy
