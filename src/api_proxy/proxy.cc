#include "api_proxy/proxy.h"

#include "api_proxy/creation.h"
#include "api_proxy/forward.h"
#include "api_proxy/static_files.h"
#include "http/path.h"
#include "net/diagnostics.h"
#include "net/pump.h"
#include "stream/relay.h"
#include "stream/reply.h"

namespace fairlead::api_proxy {
namespace {

using stream::Ending;

constexpr std::string_view kChangesPath = "/.fairlead/changes";

class Upgraded final : public net::Pump {
 public:
  using Pump::Pump;

 private:
  void on_finished(Side, const std::string&) override {}
  void on_drain_deadline() override { cut(); }
};

// Our own watches never end, and so would hold up a drain.
class WatchStopper final : public net::Resident {
 public:
  explicit WatchStopper(Proxy& proxy) : proxy_(proxy) {}

 private:
  void on_drain() override {
    proxy_.cache.stop();
    proxy_.dependents.stop();
    retire();
  }

  Proxy& proxy_;
};

// One caller's request: it chooses who answers, and turns a failure into a Status.
class Exchange final : public stream::Relay<Exchange> {
 public:
  explicit Exchange(Proxy& proxy) : proxy_(proxy) {}

 private:
  friend Relay;

  void on_request_head(http::Head& head, bool last) {
    if (const auto refused = proxy_.gate.admit_caller(head)) return fail(*refused);
    if (is_static_file(proxy_.options, head.path())) return pass_to(open_static_file(proxy_.options), head, last);
    std::optional<Owner> owner;
    if (const auto refused = proxy_.gate.admit_request(head, owner)) return fail(*refused);
    pass_to(choose_backend(head, last, owner), head, last);
  }

  void pass_to(stream::Stream& answerer, http::Head& head, bool last) {
    stream::Stream::link(back_, answerer);
    backend().write_head(head, last);
  }

  stream::Stream& choose_backend(const http::Head& head, bool bodiless, const std::optional<Owner>& owner) {
    if (head.path() == kChangesPath) return proxy_.dependents.open_stream(owner);
    std::optional<ApiPath> path = ApiPath::parse(head.path());
    if (!path || path->is_connection()) return open_forward(proxy_, std::nullopt);
    if (head.method == "GET" || head.method == "HEAD" || head.method == "OPTIONS") {
      if (owner && path->subresource.empty()) proxy_.dependents.note(*owner, *path);
      const auto read = bodiless ? Read::of(head, *path) : std::nullopt;
      auto answer = read ? proxy_.cache.answer(*path, *read) : std::nullopt;
      return answer ? open_answer(std::move(*answer)) : open_forward(proxy_, std::nullopt);
    }
    if (owner && !bodiless && may_create(head, *path)) return open_creation(proxy_, std::move(*path), *owner);
    return open_forward(proxy_, std::move(path));
  }

  void on_request_data(std::string_view data) { backend().write_data(data); }
  void on_request_end(http::Head* trailers) { backend().write_end(trailers); }
  size_t splice_request(net::Socket&, uint64_t) { return 0; }
  void on_bad_request(const Ending& ending, const http::Head*) { fail(ending); }
  void on_client_closed(const Ending& ending) { close_both(ending); }
  // The API server, too, takes a FIN for the caller's leaving.
  bool on_hang_up() {
    close_both({stream::Reason::cancelled});
    return false;
  }

  void on_response_head(http::Head& head, bool last) {
    const bool switching = head.status == 101;
    answered_ = !head.is_interim();
    client().write_head(head, last);
    if (!switching) return;
    std::unique_ptr<net::Socket>* caller = client().tunnel_socket();
    std::unique_ptr<net::Socket>* server = backend().tunnel_socket();
    if (!caller || !server) return;
    net::spawn<Upgraded>(std::move(*caller), std::move(*server));
    close_both({});
  }

  void on_backend_closed(const Ending& ending) {
    const net::Time now = net::Loop::current().now();
    if (!answered_ && !facts_of(ending.reason).ours && now >= proxy_.quiet_until) {
      proxy_.quiet_until = now + std::chrono::seconds(10);
      net::say("no answer from " + proxy_.api.config().server.text() + ": " + ending.detail);
    }
    fail(ending);
  }
  void on_drain_deadline() override { fail({stream::Reason::drained}); }

  void fail(const Ending& ending) {
    if (!std::exchange(answered_, true)) stream::reply_with_failure(client(), stream::Dialect::kubernetes, ending, {});
    close_both(ending);
  }

  Proxy& proxy_;
  bool answered_ = false;
};

}  // namespace

Proxy::Proxy(const server::Settings& settings, const Options& given, const kube::Config& cluster)
    : Service(settings), options(given), api(cluster) {
  net::spawn<WatchStopper>(*this);
}

stream::Stream& Proxy::open(const server::Caller&) { return net::spawn<Exchange>(*this).front(); }

}  // namespace fairlead::api_proxy
