#pragma once

#include "stream/responder.h"
#include "tunnel/petition.h"
#include "tunnel/protocol.h"
#include "tunnel/registry.h"

namespace fairlead::tunnel {

inline Refusal stream_gone() { return {410, "the stream cannot be resumed: it has ended, or it is another user's"}; }

void answer_with(stream::Stream& client, const Refusal& refusal);

// The base of what answers a request at the tunnels' endpoint or at the peers' port.
class Doorman : public stream::Responder {
 protected:
  void refuse(const Refusal& refusal);
  void reply_json(std::string_view json);
  // Sends the 101. False if the caller has gone.
  bool switch_protocols(http::Head& switching);
  // Puts `successor` in this one's place.
  void give_way(stream::Stream& successor);
  // Joins the caller with a stream of this process, on whichever thread that is.
  void rejoin(Registry& registry, const std::string& id, http::Head& switching, const net::Address& client);
};

}  // namespace fairlead::tunnel
