#pragma once

#include "tunnel/pass.h"
#include "tunnel/session.h"

namespace fairlead::tunnel {

// The gateway's end of a resumable stream, which waits for its client to come back.
class ServedSession final : public Session, Held {
 public:
  ServedSession(Service& service, Admission admission)
      : Session(http::WebSocketRole::server),
        service_(service),
        pass_(service, std::move(admission), "tunnel", *this) {}

  const std::string& id() const { return pass_.id(); }

 private:
  void end(const std::string& why) override { abandon(why); }
  void resume(const std::function<void(stream::Stream&)>& join, const net::Address& client) override;
  void on_detached(const std::string& why) override;
  void on_finished(const std::string& failure) override { pass_.close(bytes_received(), bytes_taken(), failure); }
  std::string explain(const stream::Ending& ending) const override { return explain_loss(pass_.admission(), ending); }
  bool borrow_window(bool for_arrived_bytes) override { return service_.registry.widen(id(), for_arrived_bytes); }
  void return_window() override { service_.registry.narrow(id()); }
  void on_drain() override;
  bool describe(net::OpenStream& stream) const override;
  void on_close_request() override { abandon("an operator closed this stream"); }
  void give_up(const std::string& why) { abandon(is_complete() ? "" : why); }

  Service& service_;
  Pass pass_;
  std::string detached_because_;
  net::Timer expiry_{[this] { give_up(detached_because_ + ", and the client did not come back"); }};
};

}  // namespace fairlead::tunnel
