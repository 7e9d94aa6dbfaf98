#pragma once

#include "api_proxy/proxy.h"

namespace fairlead::api_proxy {

// A POST does. So do a server-side apply and, for a few kinds, a PUT, if there is no such object yet.
bool may_create(const http::Head& request, const ApiPath& path);

// The end to link such a request with. What it creates is marked as `owner`'s, and what existed is not.
stream::Stream& open_creation(Proxy& proxy, ApiPath path, Owner owner);

}  // namespace fairlead::api_proxy
