#pragma once

#include <functional>
#include <memory>

#include "client/client.h"
#include "stream/relay.h"

namespace fairlead::tunnel {

// A request that owns its backend, so that whoever made it can hand the stream on and go.
class Outbound final : public stream::Relay<Outbound> {
 public:
  // Answers in the backend's place, if that gave no answer.
  using Excuse = std::function<void(stream::Stream& client, const stream::Ending& ending)>;

  Outbound(client::Client& client, std::shared_ptr<const client::Backend> target, Excuse excuse = {})
      : target_(std::move(target)), excuse_(std::move(excuse)) {
    stream::Stream::link(back_, client.open(*target_, destination_));
  }

 private:
  friend Relay;

  void on_request_head(http::Head& head, bool last) { backend().write_head(head, last); }
  void on_request_data(std::string_view data) { backend().write_data(data); }
  void on_request_end(http::Head* trailers) { backend().write_end(trailers); }
  size_t splice_request(net::Socket& source, uint64_t limit) { return backend().splice_from(source, limit); }
  bool on_hang_up() { return false; }
  void on_client_closed(const stream::Ending& ending) { close_both(ending); }
  void on_drain_deadline() override {
    if (relays_for_peer_) close_both({stream::Reason::drained});
  }

  void on_response_head(http::Head& head, bool last) {
    excuse_ = {};
    client().write_head(head, last);
  }
  void on_backend_closed(const stream::Ending& ending) {
    if (excuse_) excuse_(client(), ending);
    close_both(ending);
  }

  std::shared_ptr<const client::Backend> target_;
  client::Destination destination_;
  Excuse excuse_;
  const bool relays_for_peer_ = static_cast<bool>(excuse_);  // any other is ended by its owner, who says why
};

}  // namespace fairlead::tunnel
