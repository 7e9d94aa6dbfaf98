#include "demo/tour.h"

#include <format>

#include "client/probe.h"

namespace fairlead::demo {

bool take_tour(const net::Address& address, const std::function<void(const Sight&)>& show) {
  using client::Probe;
  constexpr auto kPatience = std::chrono::seconds(5);
  client::Backend gateway;
  gateway.aim_at(address.text(), nullptr);
  bool all_ok = true;
  const auto visit = [&](const char* kind, const char* evidence, const Probe& probe) {
    const client::Transcript seen = probe.run(gateway, kPatience);
    all_ok &= seen.passed;
    const std::string failure = seen.error.empty() ? std::format("answered {}, and ended", seen.status) : seen.error;
    show({kind, seen.passed ? evidence : failure, seen.passed});
  };
  visit("WebSocket", "101, then 3 messages there and back", Probe::websocket("/chat").echo("ahoy", 3));
  visit("SPDY", "the upgrade that kubectl exec sends: 101, 3 pings, and a half-close",
        Probe::spdy("/api/v1/namespaces/default/pods/shell/exec?command=sh&stdin=true", "v4.channel.k8s.io")
            .echo(client::spdy_ping(), 3)
            .end()
            .until_end());
  visit("gRPC", "plaintext HTTP/2, 3 messages each way, status 0 in the trailers",
        Probe::grpc("/fairlead.Echo/Chat").echo(client::grpc_message("ahoy"), 3).end().until([](const auto& seen) {
          return seen.field("grpc-status") == "0";
        }));
  visit("watch", "3 events on one response", Probe::get("/watch?count=3&interval=50").until_lines(3).until_end());
  return all_ok;
}

}  // namespace fairlead::demo
