#include "proxy/exchange.h"

#include "http/caller_fields.h"
#include "net/number.h"
#include "proxy/rewrite.h"
#include "proxy/tunnel.h"

namespace fairlead::proxy {
namespace {

using stream::Dialect;
using stream::Ending;
using stream::Party;
using stream::Reason;
using Transport = server::Caller::Transport;

// A client that only half-closes does so right after its request.
constexpr auto kHalfCloseWindow = std::chrono::seconds(1);

}  // namespace

bool Exchange::describe(net::OpenStream& stream) const {
  stream = record_.as_stream();
  return record_.kind != Kind::connection && !built_in_;  // which lists its own streams, and knows their users
}

void Exchange::count_in(size_t bytes) {
  record_.bytes_in += bytes;
  net::count_bytes(net::Direction::in, bytes);
}

void Exchange::count_out(size_t bytes) {
  record_.bytes_out += bytes;
  net::count_bytes(net::Direction::out, bytes);
}

Origin Exchange::take_note(http::Head& request) {
  const Origin origin = set_forwarding_fields(request, caller_, gateway_.settings());
  record_.describe(request, origin.request_id);
  record_.client = origin.client;
  record_.tls = caller_.transport == Transport::tls;
  return origin;
}

void Exchange::on_request_head(http::Head& head, bool last) {
  dialect_ = stream::dialect_of(head);
  const Origin origin = take_note(head);
  // gRPC dials 443 when it is given no port, even in plaintext.
  if (caller_.transport == Transport::stray ||
      (caller_.transport == Transport::stray_beside_plain_port && !head.grpc)) {
    return fail(
        {Reason::tls_required, "this port speaks TLS, and the request came in plaintext; use https:// or wss://"},
        Party::gateway);
  }

  if (gateway_.built_in && give_to_built_in(head, last, false)) return;
  policy::Facts facts{&head, head.authority, head.target, {}, origin.request_id, origin.client, origin.secure};
  facts.dialled_port = caller_.dialled_port;
  RouteTable::Match match = gateway_.routes().route(head, facts, caller_);
  if (match.fault) return fail(Ending::of_bad_request(match.fault), Party::gateway);
  if (!match.route && gateway_.built_in && give_to_built_in(head, last, true)) return;
  if (!match.route) return fail({Reason::no_route}, Party::gateway);
  record_.route = std::move(match.route);
  const Route& route = *record_.route;
  facts.route = route.name;
  if (!route.backend && !route.policy) return fail({Reason::no_endpoints}, Party::gateway);
  if (route.ingress_fields) add_ingress_fields(head, origin, gateway_.routes().full_forwarded_for);
  tell_of_rewrite(route, facts, head);
  stream::Stream::link(back_, open_backend(facts));
  backend().write_head(head, last);
}

bool Exchange::give_to_built_in(http::Head& head, bool last, bool unrouted) {
  stream::Stream* endpoint = gateway_.built_in->claim(head, record_.client, unrouted);
  if (!endpoint) return false;
  built_in_ = true;
  stream::Stream::link(back_, *endpoint);
  backend().write_head(head, last);
  return true;
}

std::shared_ptr<client::PrivatePools> Exchange::own_pools(const http::Head& request) {
  // One HTTP/2 connection may carry many users' requests at once.
  if (request.version == http::Version::http2) return nullptr;
  auto pools = std::static_pointer_cast<client::PrivatePools>(caller_.attachment);
  if (pools && pools->may_serve(record_.client)) return pools;
  pools = http::logs_in_connection(request) ? std::make_shared<client::PrivatePools>(record_.client) : nullptr;
  caller_.attachment = pools;
  return pools;
}

stream::Stream& Exchange::open_backend(const policy::Facts& facts) {
  const Route& route = *record_.route;
  const client::Patron patron{record_.client, !gateway_.settings().trusts(record_.client), own_pools(*facts.request)};
  if (!route.policy) return gateway_.client.open(*route.backend, record_.destination, patron);
  const policy::Enforcer::Subject subject{*route.policy, route.backend.get(), caller_, record_.destination,
                                          record_.seat,  record_.user,        patron};
  return net::spawn<policy::Enforcer>(gateway_.policy_resources, subject, facts).front();
}

void Exchange::on_bad_request(const Ending& ending, const http::Head* head) {
  if (head) {
    dialect_ = stream::dialect_of(*head);
    http::Head seen;
    seen.method = head->method;
    seen.target = head->target;
    seen.authority = head->authority.empty() ? head->find("host").value_or("") : head->authority;
    seen.version = head->version;
    seen.grpc = head->grpc;
    take_note(seen);
  }
  fail(ending, Party::gateway);
}

void Exchange::on_request_data(std::string_view data) {
  count_in(data.size());
  backend().write_data(data);
}

void Exchange::on_request_end(http::Head* trailers) {
  request_ended_ = net::Loop::current().now();
  client_ended_first_ = record_.status == 101 && response_ != Response::ended;
  backend().write_end(trailers);
}

size_t Exchange::splice_request(net::Socket& source, uint64_t limit) {
  const size_t moved = backend().splice_from(source, limit);
  count_in(moved);
  return moved;
}

bool Exchange::on_hang_up() {
  hung_up_ = true;
  if (backend().pass_hang_up()) return true;
  if (response_ == Response::begun || net::Loop::current().now() - request_ended_ > kHalfCloseWindow) {
    finish({Reason::cancelled, "the client closed its connection"}, Party::client);
  }
  return false;
}

void Exchange::on_response_head(http::Head& head, bool last) {
  if (head.is_interim()) return client().write_head(head, false);
  const bool switching = head.status == 101;
  response_ = last ? Response::ended : Response::begun;
  record_.status = static_cast<uint16_t>(head.status);
  gateway_.log.meters.count_response(record_);
  // A body of a stated length cannot be ended early by trailers.
  grpc_response_ = head.grpc && dialect_ == Dialect::grpc && !head.content_length;
  if (last) note_grpc_status(head);
  client().write_head(head, last);
  if (switching) become_tunnel_if_possible();
}

// Two sockets with nothing left to translate need no HTTP state at all.
void Exchange::become_tunnel_if_possible() {
  std::unique_ptr<net::Socket>* front = client().tunnel_socket();
  std::unique_ptr<net::Socket>* back = backend().tunnel_socket();
  if (!front || !back) return;
  start_tunnel(std::move(*front), std::move(*back), std::move(record_), gateway_.log);
  close_both({});
}

void Exchange::on_response_data(std::string_view data) {
  count_out(data.size());
  client().write_data(data);
}

size_t Exchange::splice_response(net::Socket& source, uint64_t limit) {
  const size_t moved = client().splice_from(source, limit);
  count_out(moved);
  return moved;
}

void Exchange::on_response_end(http::Head* trailers) {
  response_ = Response::ended;
  if (trailers) note_grpc_status(*trailers);
  client().write_end(trailers);
}

void Exchange::note_grpc_status(const http::Head& head) {
  if (dialect_ != Dialect::grpc) return;
  record_.grpc_status = net::parse_number<int8_t>(head.find("grpc-status").value_or("")).value_or(-1);
}

void Exchange::on_backend_closed(const Ending& ending) {
  if (response_ == Response::ended) return finish({}, client_ended_first_ ? Party::client : Party::backend);
  if (hung_up_ && ending.reason == Reason::connection_lost) {
    return fail({Reason::cancelled, "the client closed its connection"}, Party::client);
  }
  fail(ending, Party::backend);
}

// Tells the client, in its own form, as much as the state of the response still allows.
void Exchange::fail(const Ending& ending, Party by) {
  const stream::ReasonFacts& facts = facts_of(ending.reason);
  const bool grpc = dialect_ == Dialect::grpc;
  // gRPC maps each reset code to a status, so a backend's own reset is passed on as it is.
  const bool pass_reset =
      grpc && record_.version == http::Version::http2 && ending.http2_code != 0 && ending.retry == stream::Retry::never;
  if (!pass_reset && response_ == Response::awaited) {
    record_.status = static_cast<uint16_t>(grpc ? 200 : ending.http_status());
    if (grpc) record_.grpc_status = static_cast<int8_t>(facts.grpc_status);
    stream::reply_with_failure(client(), dialect_, ending, record_.text(Record::kId));
  } else if (!pass_reset && response_ == Response::begun && grpc_response_) {
    record_.grpc_status = static_cast<int8_t>(facts.grpc_status);
    stream::end_grpc_with_failure(client(), ending, record_.text(Record::kId));
  }
  finish(ending, by);
}

void Exchange::finish(const Ending& ending, Party by) {
  if (retired()) return;
  // A client that leaves as soon as it has the whole response has not failed.
  const bool delivered = response_ == Response::ended && by == Party::client && record_.status != 101;
  if (delivered) {
    gateway_.log.write(record_, {}, Party::backend);
  } else {
    gateway_.log.write(record_, ending, by);
  }
  close_both(ending);
}

}  // namespace fairlead::proxy
