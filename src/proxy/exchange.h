#pragma once

#include "proxy/forwarding.h"
#include "proxy/gateway.h"
#include "proxy/record.h"
#include "stream/relay.h"
#include "stream/reply.h"

namespace fairlead::proxy {

// One request through the gateway, in any pairing of protocols: it routes, relays, explains failures, and always
// ends in one access line.
class Exchange final : public stream::Relay<Exchange> {
 public:
  Exchange(Gateway& gateway, const server::Caller& caller) : gateway_(gateway), caller_(caller) {}

 private:
  friend Relay;
  enum class Response : uint8_t { awaited, begun, ended };

  void on_request_head(http::Head& head, bool last);
  void on_request_data(std::string_view data);
  void on_request_end(http::Head* trailers);
  size_t splice_request(net::Socket& source, uint64_t limit);
  void on_bad_request(const stream::Ending& ending, const http::Head* head);
  bool on_hang_up();
  void on_client_closed(const stream::Ending& ending) { finish(ending, stream::Party::client); }

  void on_response_head(http::Head& head, bool last);
  void on_response_data(std::string_view data);
  void on_response_end(http::Head* trailers);
  size_t splice_response(net::Socket& source, uint64_t limit);
  void on_backend_closed(const stream::Ending& ending);
  void on_drain_deadline() override {
    if (!built_in_) fail({stream::Reason::drained}, stream::Party::gateway);
  }
  bool describe(net::OpenStream& stream) const override;
  void on_close_request() override { fail({stream::Reason::closed_by_admin}, stream::Party::gateway); }

  void count_in(size_t bytes);
  void count_out(size_t bytes);
  Origin take_note(http::Head& request);
  bool give_to_built_in(http::Head& head, bool last, bool unrouted);
  std::shared_ptr<client::PrivatePools> own_pools(const http::Head& request);
  stream::Stream& open_backend(const policy::Facts& facts);
  void note_grpc_status(const http::Head& head);
  void become_tunnel_if_possible();
  void fail(const stream::Ending& ending, stream::Party by);
  void finish(const stream::Ending& ending, stream::Party by);

  Gateway& gateway_;
  const server::Caller& caller_;
  Record record_;
  net::Time request_ended_ = record_.start;
  stream::Dialect dialect_ = stream::Dialect::plain;
  Response response_ = Response::awaited;
  bool grpc_response_ = false;
  bool hung_up_ = false;
  bool built_in_ = false;
  bool client_ended_first_ = false;
};

}  // namespace fairlead::proxy
