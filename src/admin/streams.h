#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "admin/listing.h"
#include "net/open_stream.h"

// The registry of open streams is each loop's own list of residents. These ask every loop, between two of its turns,
// and call back on the current one.
namespace fairlead::admin {

struct Census {
  std::map<std::string_view, size_t> streams;  // by kind
  std::vector<net::Failure> failures;          // the latest first
};

void take_census(std::function<void(Census)> done);
void list_streams(const Selection& selection, std::function<void(std::string json)> done);
void close_stream(const std::string& id, std::function<void(bool found)> done);

std::string failure_json(const net::Failure& failure);

}  // namespace fairlead::admin
