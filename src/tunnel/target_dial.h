#pragma once

#include <functional>
#include <memory>

#include "client/client.h"
#include "stream/endpoint.h"
#include "tunnel/petition.h"

namespace fairlead::tunnel {

// Connects to what was granted: directly, or else through the API server.
class TargetDial final : public stream::Endpoint {
 public:
  // Without a refusal, it may call join() before it returns. Otherwise the connection is closed.
  using OnOutcome = std::function<void(TargetDial& dial, const Refusal* refusal)>;

  TargetDial(client::Client& client, Grant grant, std::weak_ptr<OnOutcome> on_outcome)
      : client_(client), grant_(std::move(grant)), on_outcome_(std::move(on_outcome)) {}

  void start();
  bool by_port_forward() const { return by_port_forward_; }
  void join(stream::Stream& user);

 private:
  void write_head(http::Head& head, bool last) override;
  void write_data(std::string_view data) override { body_ += data.substr(0, 4096 - body_.size()); }
  bool congested() const override { return false; }
  void on_resume() override {}
  void on_closed(const stream::Ending& ending) override;

  void skip_if_out_of_reach();
  void ask_api_server();
  void conclude(const Refusal* refusal);
  void fail(const std::string& cause);

  client::Client& client_;
  Grant grant_;
  std::weak_ptr<OnOutcome> on_outcome_;
  bool by_port_forward_ = false;
  std::string direct_failure_;
  int status_ = 0;
  std::string body_;
  net::Timer impatience_{[this] { skip_if_out_of_reach(); }};
  net::Timer deadline_{[this] { fail("it gave no answer"); }};
};

}  // namespace fairlead::tunnel
