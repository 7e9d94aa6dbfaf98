#pragma once

#include <functional>

#include "server/service.h"

namespace fairlead::admin {

// The command that an admin port is about.
struct Subject {
  std::string_view command;
  std::function<bool()> is_ready;
};

// Answers /healthz and /readyz.
class Admin final : public server::Service {
 public:
  Admin(Subject subject, const std::string& /*token_file*/) : is_ready_(std::move(subject.is_ready)) {}
  stream::Stream& open(const server::Caller& caller) override;

 private:
  std::function<bool()> is_ready_;
};

}  // namespace fairlead::admin
