#pragma once

#include "server/service.h"

namespace fairlead::echo {

// A backend that speaks every kind of stream.
class Echo final : public server::Service {
 public:
  using Service::Service;
  stream::Stream& open(const server::Caller& caller) override;
};

}  // namespace fairlead::echo
