#pragma once

#include <memory>

#include "client/pool.h"

namespace fairlead::client {

// Makes one new connection for `pool`, which hears of the outcome from the loop.
void dial(std::shared_ptr<Pool> pool);

}  // namespace fairlead::client
