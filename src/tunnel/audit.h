#pragma once

#include <string>
#include <string_view>

#include "net/log_writer.h"
#include "tunnel/petition.h"

namespace fairlead::tunnel {

// One JSON line about who reached what.
class AuditLine {
 public:
  AuditLine(std::string_view event, const Grant& grant, const Wish& wish, const net::Address& client);

  // An empty one is left out.
  AuditLine& text(std::string_view key, std::string_view value);
  AuditLine& number(std::string_view key, uint64_t value);
  void write_to(net::LogWriter& log) const { log.write(line_ + "}\n"); }

 private:
  std::string line_;
};

}  // namespace fairlead::tunnel
