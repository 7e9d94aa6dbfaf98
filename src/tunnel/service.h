#pragma once

#include <memory>
#include <optional>

#include "proxy/gateway.h"
#include "tunnel/authority.h"
#include "tunnel/peers.h"
#include "tunnel/tickets.h"

namespace fairlead::tunnel {

// The tunnels' endpoint: what all workers share. It lives on the control thread, and outlives them.
class Service {
 public:
  // Audit lines go to `log`, or to stdout if that is null. Throws as Authority and Peers do.
  Service(Options settings, net::LogWriter* log);

  // For one worker, on its thread.
  std::unique_ptr<proxy::BuiltIn> endpoint_for(client::Client& client);
  net::Address own_address() const { return peers ? peers->own_address() : net::Address(); }

  const Options options;
  Authority authority{options};
  Registry registry;
  std::unique_ptr<net::LogWriter> own_log;
  net::LogWriter& audit;
  Tickets tickets{""};
  const std::unique_ptr<Peers> peers;  // null for a lone replica
};

}  // namespace fairlead::tunnel
