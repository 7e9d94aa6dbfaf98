#pragma once

#include <unistd.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "net/log_writer.h"

namespace fairlead::jump {

// Members of a line of JSON.
class Fields {
 public:
  // Left out if it is empty, and cut short if it is long: clients choose some of these.
  Fields& text(std::string_view name, std::string_view value);
  Fields& number(std::string_view name, uint64_t value);
  const std::string& json() const { return json_; }

 private:
  std::string json_;
};

// One line of JSON on stdout for each event.
class Audit {
 public:
  void write(std::string_view event, const Fields& who, const Fields& what = {});

 private:
  net::LogWriter writer_{STDOUT_FILENO};
};

}  // namespace fairlead::jump
