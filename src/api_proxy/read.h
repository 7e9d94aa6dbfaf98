#pragma once

#include <optional>

#include "api_proxy/api_path.h"
#include "api_proxy/selector.h"
#include "http/head.h"

namespace fairlead::api_proxy {

// A get or a list of which every part is understood, so that a cache can answer it exactly.
struct Read {
  static std::optional<Read> of(const http::Head& request, const ApiPath& path);

  LabelSelector labels{};
  FieldSelector fields{};
  bool pretty = false;
};

}  // namespace fairlead::api_proxy
