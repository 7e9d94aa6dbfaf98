#include "echo/echo.h"

#include "echo/behaviours.h"
#include "net/ascii.h"
#include "stream/responder.h"

namespace fairlead::echo {
namespace {

stream::Stream& behaviour_for(const http::Head& request) {
  if (http::has_token(request.upgrade, "websocket")) return websocket_mirror();
  if (!request.upgrade.empty() || request.grpc || request.path() == "/echo") return mirror();
  if (request.path() == "/watch" || request.path() == "/events") return ticker(request.path() == "/events");
  return request.path() == "/bytes" ? byte_source() : describer();
}

// Reads the head, and puts the behaviour that it asks for in its own place.
class Dispatcher final : public stream::Responder {
  void write_head(http::Head& request, bool last) override {
    if (!last && net::equals_nocase(request.find("expect").value_or(""), "100-continue")) {
      http::Head go_on;
      go_on.status = 100;
      peer().write_head(go_on, false);
    }
    // For callers that cannot know what a proxy will make of their path.
    if (const auto target = request.find("fairlead-echo-target")) request.target = *target;
    stream::Stream& successor = behaviour_for(request);
    hand_over(successor);
    retire();
    successor.write_head(request, last);
  }
};

}  // namespace

stream::Stream& Echo::open(const server::Caller&) { return net::spawn<Dispatcher>(); }

}  // namespace fairlead::echo
