#include "tunnel/doorman.h"

#include <sys/socket.h>

#include "tunnel/descriptor_end.h"

namespace fairlead::tunnel {
namespace {

http::Head marked_head(int status, std::string_view content_type) {
  http::Head head = stream::response_head(status, content_type);
  head.add(kMarkField, "1");
  head.add("Cache-Control", "no-store");
  head.add("X-Content-Type-Options", "nosniff");
  return head;
}

}  // namespace

void answer_with(stream::Stream& client, const Refusal& refusal) {
  http::Head head = marked_head(refusal.status, "text/plain; charset=utf-8");
  if (refusal.status == 401) head.add("WWW-Authenticate", "Bearer realm=\"fairlead\"");
  if (refusal.status == 429) head.add("Retry-After", "3");
  stream::reply(client, std::move(head), refusal.text + '\n');
}

void Doorman::refuse(const Refusal& refusal) {
  answer_with(peer(), refusal);
  finish();
}

void Doorman::reply_json(std::string_view json) { finish_with(marked_head(200, "application/json"), json); }

bool Doorman::switch_protocols(http::Head& switching) {
  switching.add(kMarkField, "1");
  peer().write_head(switching, false);
  return !retired();
}

void Doorman::give_way(stream::Stream& successor) {
  hand_over(successor);
  retire();
}

// A connection belongs to its loop for life, so one on another thread is joined by a socket pair.
void Doorman::rejoin(Registry& registry, const std::string& id, http::Head& switching, const net::Address& client) {
  if (!registry.contains(id)) return refuse(stream_gone());
  if (Held* held = registry.find_here(id)) {
    if (switch_protocols(switching)) held->resume([this](stream::Stream& link) { give_way(link); }, client);
    return;
  }
  std::array<int, 2> pair{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair.data()) != 0) {
    return refuse({503, "the gateway is out of descriptors"});
  }
  net::Descriptor near(pair[0]);
  const auto far = std::make_shared<net::Descriptor>(pair[1]);
  if (!switch_protocols(switching)) return;
  give_way(net::spawn<DescriptorEnd>(std::move(near)));
  registry.post(id, [far, client](Held& held) {
    held.resume([&far](stream::Stream& end) { link(end, net::spawn<DescriptorEnd>(std::move(*far))); }, client);
  });
}

}  // namespace fairlead::tunnel
