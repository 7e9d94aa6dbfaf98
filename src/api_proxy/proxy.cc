#include "api_proxy/proxy.h"

#include "api_proxy/creation.h"
#include "api_proxy/forward.h"
#include "api_proxy/static_files.h"
#include "http/path.h"
#include "net/diagnostics.h"
#include "proxy/tunnel.h"
#include "stream/relay.h"
#include "stream/reply.h"

namespace fairlead::api_proxy {
namespace {

using stream::Ending;
using stream::Party;

constexpr std::string_view kChangesPath = "/.fairlead/changes";

enum class Answered : uint8_t { hit, miss, forwarded };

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
  Exchange(Proxy& proxy, const server::Caller& caller) : proxy_(proxy) { record_.client = caller.address; }

 private:
  friend Relay;

  void on_request_head(http::Head& head, bool last) {
    std::optional<Ending> refused = proxy_.gate.admit_caller(head);
    const bool is_file = is_static_file(proxy_.options, head.path());
    std::optional<Owner> owner;
    if (!refused && !is_file) refused = proxy_.gate.admit_request(head, owner);
    record_.describe(head, {});
    if (refused) return fail(*refused, Party::gateway);
    pass_to(is_file ? open_static_file(proxy_.options) : choose_backend(head, last, owner), head, last);
  }

  void pass_to(stream::Stream& answerer, http::Head& head, bool last) {
    stream::Stream::link(back_, answerer);
    backend().write_head(head, last);
  }

  stream::Stream& choose_backend(const http::Head& head, bool bodiless, const std::optional<Owner>& owner) {
    if (head.path() == kChangesPath) return proxy_.dependents.open_stream(owner);
    std::optional<ApiPath> path = ApiPath::parse(head.path());
    const bool of_objects = path && !path->is_connection();
    const bool writes = of_objects && head.method != "GET" && head.method != "HEAD" && head.method != "OPTIONS";
    if (of_objects && !writes) {
      if (owner && path->subresource.empty()) proxy_.dependents.note(*owner, *path);
      if (const auto read = bodiless && proxy_.cache.covers(*path) ? Read::of(head, *path) : std::nullopt) {
        auto answer = proxy_.cache.answer(*path, *read);
        proxy_.answers[answer ? Answered::hit : Answered::miss].add();
        return answer ? open_answer(std::move(*answer)) : open_forward(proxy_, std::nullopt);
      }
    }
    proxy_.answers[Answered::forwarded].add();
    if (!writes) return open_forward(proxy_, std::nullopt);
    if (owner && !bodiless && may_create(head, *path)) return open_creation(proxy_, std::move(*path), *owner);
    return open_forward(proxy_, std::move(path));
  }

  void on_request_data(std::string_view data) {
    count(net::Direction::in, data.size());
    backend().write_data(data);
  }
  // The API server has no use for trailers, and the gate has not seen them.
  void on_request_end(http::Head*) { backend().write_end(nullptr); }
  size_t splice_request(net::Socket&, uint64_t) { return 0; }
  void on_bad_request(const Ending& ending, const http::Head*) { fail(ending, Party::client); }
  void on_client_closed(const Ending& ending) { finish(ending, Party::client); }
  // The API server, too, takes a FIN for the caller's leaving.
  bool on_hang_up() {
    finish({stream::Reason::cancelled}, Party::client);
    return false;
  }

  void on_response_head(http::Head& head, bool last) {
    if (head.is_interim()) return client().write_head(head, false);
    record_.status = static_cast<uint16_t>(head.status);
    proxy_.log.meters.count_response(record_);
    delivered_ = last;
    client().write_head(head, last);
    if (record_.status != 101) return;
    std::unique_ptr<net::Socket>* caller = client().tunnel_socket();
    std::unique_ptr<net::Socket>* server = backend().tunnel_socket();
    if (!caller || !server) return;
    proxy::start_tunnel(std::move(*caller), std::move(*server), std::move(record_), proxy_.log);
    close_both({});
  }

  void on_response_data(std::string_view data) {
    count(net::Direction::out, data.size());
    client().write_data(data);
  }
  size_t splice_response(net::Socket& source, uint64_t limit) {
    return count(net::Direction::out, client().splice_from(source, limit));
  }
  void on_response_end(http::Head* trailers) {
    delivered_ = true;
    client().write_end(trailers);
  }

  void on_backend_closed(const Ending& ending) {
    if (record_.status == 0 && !facts_of(ending.reason).ours && proxy_.failure_lines.lets_through()) {
      net::say("no answer from " + proxy_.api.config().server.text() + ": " + ending.detail);
    }
    fail(ending, Party::backend);
  }
  void on_drain_deadline() override { fail({stream::Reason::drained}, Party::gateway); }
  void on_close_request() override { fail({stream::Reason::closed_by_admin}, Party::gateway); }

  bool describe(net::OpenStream& stream) const override {
    stream = record_.as_stream();
    return record_.kind != proxy::Kind::connection;
  }

  size_t count(net::Direction direction, size_t bytes) {
    (direction == net::Direction::in ? record_.bytes_in : record_.bytes_out) += bytes;
    net::count_bytes(direction, bytes);
    return bytes;
  }

  void fail(const Ending& ending, Party by) {
    if (record_.status == 0) {
      record_.status = static_cast<uint16_t>(ending.http_status());
      stream::reply_with_failure(client(), stream::Dialect::kubernetes, ending, {});
    }
    finish(ending, by);
  }

  void finish(const Ending& ending, Party by) {
    if (retired()) return;
    delivered_ ? proxy_.log.write(record_, {}, Party::backend) : proxy_.log.write(record_, ending, by);
    close_both(ending);
  }

  Proxy& proxy_;
  proxy::Record record_;
  bool delivered_ = false;
};

}  // namespace

Proxy::Proxy(const server::Settings& settings, const Options& given, const kube::Config& cluster)
    : Service(settings), options(given), api(cluster) {
  net::spawn<WatchStopper>(*this);
}

stream::Stream& Proxy::open(const server::Caller& caller) { return net::spawn<Exchange>(*this, caller).front(); }

}  // namespace fairlead::api_proxy
