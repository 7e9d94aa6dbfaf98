#include "tunnel/served_session.h"

namespace fairlead::tunnel {
namespace {

// All that a client can still lack is the news that its last bytes arrived.
constexpr net::Duration kPatienceWhenComplete = std::chrono::seconds(30);

}  // namespace

void ServedSession::resume(const std::function<void(stream::Stream&)>& join, const net::Address& client) {
  expiry_.stop();
  service_.registry.set_attached(id());
  pass_.note_resume(client);
  join(attach());
  greet();
}

void ServedSession::on_detached(const std::string& why) {
  detached_because_ = why;
  const net::Duration timeout = service_.options.resume_timeout;
  expiry_.start(is_complete() ? std::min(timeout, kPatienceWhenComplete) : timeout);
  service_.registry.set_detached(id(), bytes_held());
  if (net::Loop::current().draining()) on_drain();
}

// A lone replica has closed the only ports by which the client could return.
void ServedSession::on_drain() {
  if (!attached() && !service_.peers) give_up("the gateway is shutting down");
}

bool ServedSession::describe(net::OpenStream& stream) const {
  stream = pass_.describe(bytes_received(), bytes_taken());
  return true;
}

}  // namespace fairlead::tunnel
