#pragma once

#include "net/metrics.h"
#include "proxy/record.h"
#include "stream/ending.h"

namespace fairlead::proxy {

// The kinds that a request or a stream can have, as labels.
std::vector<std::string_view> stream_kinds();

// One worker's metrics of requests.
class Meters {
 public:
  Meters();

  // When the answer begins, since a stream may end days later.
  void count_response(Record& record);
  void count_ending(const Record& record, const stream::Ending& ending, stream::Party ended_by);

 private:
  void count_request(const Record& record);

  net::Counter requests_;
  net::Counter grpc_calls_;
  net::Counter closes_;
  net::Histogram latency_;
};

}  // namespace fairlead::proxy
