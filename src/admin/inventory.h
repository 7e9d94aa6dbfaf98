#pragma once

#include <ctime>
#include <optional>

#include "admin/listing.h"
#include "admin/subject.h"

// What is configured, read from the table that the workers share.
namespace fairlead::admin {

struct Stock {
  size_t routes = 0;
  size_t failing_routes = 0;
  size_t problems = 0;
  size_t certificates = 0;
  // The first of each source to run out.
  std::optional<std::time_t> flag_expiry;
  std::optional<std::time_t> secret_expiry;
};

Stock take_stock(const Subject& subject);

// Those that cannot serve come first.
std::string list_routes(const Subject& subject, const Selection& selection);
// The first to run out comes first.
std::string list_certificates(const Subject& subject, const Selection& selection);
std::string list_problems(const Subject& subject, const Selection& selection);

}  // namespace fairlead::admin
