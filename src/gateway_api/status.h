#pragma once

#include "gateway_api/translator.h"

namespace fairlead::gateway_api {

// The packed status that `object` should have, if that is not what it has. Other controllers' entries are kept, and so
// is the time of a condition that stays as it was. `addresses` are the gateway's public ones.
std::optional<Text> status_due(const kube::Packed& object, const Translator& translator,
                               const std::vector<std::string>& addresses);

}  // namespace fairlead::gateway_api
