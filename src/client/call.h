#pragma once

#include <optional>
#include <span>
#include <vector>

#include "client/client.h"
#include "net/socket_room.h"
#include "stream/relay.h"

namespace fairlead::client {

// One request on its way to a backend. It holds what has been written until there is a connection, and keeps a
// small request until the response begins, in case it must be sent again.
class Call final : public stream::Relay<Call>, Pool::Waiter, net::Resolver::Waiter {
 public:
  Call(Client& client, Destination& destination, const Patron& patron = {})
      : owner_(client), destination_(destination), patron_(patron) {}
  ~Call() override { count_head(0); }

  // Until this, the request is only held, and may be edited. `target` must live until the call is closed.
  void release(const Backend& target, const Preference& preference);
  http::Head& request() { return request_; }

 private:
  friend Relay;

  void on_request_head(http::Head& head, bool last);
  void on_request_data(std::string_view data);
  void on_request_end(http::Head* trailers);
  size_t splice_request(net::Socket& source, uint64_t limit);
  bool on_hang_up();
  void on_client_closed(const stream::Ending& ending);
  void on_response_head(http::Head& head, bool last);
  void on_backend_closed(const stream::Ending& ending);

  void begin();
  void dispatch();
  void on_resolved(const net::Resolution& resolution) override;
  void choose_among(std::span<const net::Address> addresses, size_t preferred);
  size_t first_choice(std::span<const net::Address> addresses);
  Pool& pool_at(net::Address address);
  bool may_use(Pool& pool);
  bool may_try_again(size_t tries) const;
  bool wants_another_answer(int status) const;
  void on_connection(PooledConnection& connection) override;
  void on_no_connection(const stream::Ending& ending) override;
  bool may_retry(stream::Retry retry) const;
  void give_up_replay();
  void count_head(size_t bytes);
  void list_backlogs(std::vector<net::Backlog>& into) override;

  Client& owner_;
  const Backend* target_ = nullptr;
  Preference preference_;
  net::Time started_;
  Destination& destination_;
  Patron patron_;
  Pool* awaited_pool_ = nullptr;
  Pool* timed_pool_ = nullptr;

  http::Head request_;
  size_t counted_head_ = 0;
  net::Buffer body_;
  std::unique_ptr<http::Head> trailers_;
  bool bodiless_ = false;
  bool ended_ = false;
  bool hung_up_ = false;
  bool replayable_ = true;
  uint8_t attempts_ = 0;
  uint8_t connect_timeouts_ = 0;
  uint16_t interim_responses_ = 0;
  net::SocketClaim socket_claim_;

  std::vector<net::Address> unreachable_;
  std::unique_ptr<stream::Ending> last_failure_;
};

}  // namespace fairlead::client
