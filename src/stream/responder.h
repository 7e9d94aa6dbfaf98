#pragma once

#include "stream/endpoint.h"
#include "stream/reply.h"

namespace fairlead::stream {

// The base of a backend inside this process.
class Responder : public Endpoint {
 public:
  void on_bad_request(const Ending& ending, const http::Head* head) final {
    if (head) reply_with_failure(peer(), dialect_of(*head), ending, {});
    finish(ending);
  }

 protected:
  void finish_with(http::Head head, std::string_view body) {
    reply(peer(), std::move(head), body);
    finish();
  }
};

}  // namespace fairlead::stream
