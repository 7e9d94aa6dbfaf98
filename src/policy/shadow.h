#pragma once

#include "client/client.h"
#include "policy/policy.h"
#include "stream/endpoint.h"

namespace fairlead::policy {

// The copies of one request on their way to mirrors. They never slow it: one that falls behind is dropped.
class Shadows {
 public:
  // Does nothing for a request that is not to be copied.
  void start(client::Client& client, const Mirror& mirror, const http::Head& request, bool last);
  bool empty() const { return unfinished_.empty(); }
  void write_data(std::string_view data);
  void write_end(const http::Head* trailers);
  // The request has gone. Copies that have all of it go on, and the others are cancelled.
  void let_go();

 private:
  class Shadow;
  struct Unfinished : net::Link<Unfinished> {};
  net::List<Unfinished> unfinished_;
};

}  // namespace fairlead::policy
