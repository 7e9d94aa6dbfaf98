#pragma once

#include "ingress/profile.h"
#include "proxy/route_table.h"

// What the flags name for the whole gateway.
namespace fairlead::ingress {

// Throws std::invalid_argument.
void check_options(const Options& options);

// Reads --configmap into `defaults` and `table`. If it has gone, both stay as they are.
void read_defaults(Lookup& lookup, Defaults& defaults, proxy::RouteTable& table, Findings& findings);

// If it has turned bad, the last good one stays. If it has gone, so does that.
void read_default_certificate(Lookup& lookup, proxy::RouteTable& table, Findings& findings);

void read_tcp_services(Lookup& lookup, const Defaults& defaults, proxy::RouteTable& table, Findings& findings);

}  // namespace fairlead::ingress
