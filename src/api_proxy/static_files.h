#pragma once

#include "api_proxy/options.h"
#include "stream/stream.h"

namespace fairlead::api_proxy {

// Whether --www-prefix is the longer of the two prefixes that match.
bool is_static_file(const Options& options, std::string_view path);
// The end to link such a request with.
stream::Stream& open_static_file(const Options& options);

}  // namespace fairlead::api_proxy
