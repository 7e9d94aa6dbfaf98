#pragma once

#include <functional>

#include "server/service.h"

namespace fairlead::admin {

// Answers /healthz and /readyz.
class Admin final : public server::Service {
 public:
  explicit Admin(std::function<bool()> is_ready) : is_ready_(std::move(is_ready)) {}
  stream::Stream& open(const server::Caller& caller) override;

 private:
  std::function<bool()> is_ready_;
};

}  // namespace fairlead::admin
