#pragma once

#include "api_proxy/options.h"
#include "stream/stream.h"

namespace fairlead::api_proxy {

// The end to link a request below --www-prefix with.
stream::Stream& open_static_file(const Options& options);

}  // namespace fairlead::api_proxy
