// Whatever a client sends to a tunnel's session, and however that is split, the pod gets the same bytes.
#include <cstdlib>

#include "tunnel/session.h"

using namespace fairlead;

namespace {

struct Recorder final : stream::Endpoint {
  void write_data(std::string_view data) override { seen += data; }
  void write_end(http::Head*) override { seen += "<end>"; }
  bool congested() const override { return false; }
  void on_resume() override {}
  using Endpoint::peer;

  std::string seen;
};

struct Gateway final : tunnel::Session {
  Gateway() : Session(http::WebSocketRole::server) {}
  void on_detached(const std::string&) override {}
  void on_finished(const std::string&) override {}
  std::string explain(const stream::Ending&) const override { return "lost"; }
};

std::string what_the_pod_gets(std::string_view input, size_t step) {
  static net::Loop loop;
  auto& pod = net::spawn<Recorder>();
  auto& client = net::spawn<Recorder>();
  auto& session = net::spawn<Gateway>();
  stream::Stream::link(pod, session);
  stream::Stream::link(client, session.attach());
  session.greet("ticket");
  pod.peer().write_data("banner");
  for (size_t at = 0; at < input.size(); at += step) client.peer().write_data(input.substr(at, step));
  std::string seen = pod.seen;
  loop.destroy_residents();
  return seen;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(bytes), size);
  if (what_the_pod_gets(input, size) != what_the_pod_gets(input, 1 + size % 7)) std::abort();
  return 0;
}
