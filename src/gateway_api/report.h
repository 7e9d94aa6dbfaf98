#pragma once

#include "gateway_api/translator.h"
#include "ingress/report.h"

namespace fairlead::gateway_api {

// What `check` says of each object. `table` is the Ingresses'.
std::vector<ingress::Report::Object> report_on(const Translator& translator, const proxy::RouteTable& table);

}  // namespace fairlead::gateway_api
