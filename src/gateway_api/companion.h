#pragma once

#include "ingress/companion.h"

namespace fairlead::gateway_api {

// The Gateway API, for ingress::Controller and ingress::check().
std::unique_ptr<ingress::Companion> make_companion(ingress::Resources& resources);

}  // namespace fairlead::gateway_api
