#pragma once

#include "kube/api_client.h"
#include "kube/node.h"
#include "kube/objects.h"
#include "kube/problem_log.h"

namespace fairlead::kube {

// Competes for a Lease, in the same way as client-go. Clocks are never compared: a Lease has run out when it has
// not changed for its duration, by our own clock.
class Election {
 public:
  Election(ApiClient& api, Key lease, ProblemLog& log, std::function<void()> on_elected);

  bool leading() const { return net::Loop::current().now() < leading_until_; }
  // Stops competing, and frees the Lease so that another need not wait for it to run out. Calls `done` within 2 s.
  void resign(std::function<void()> done);

 private:
  void read();
  void on_read(const Response& response);
  void write(const std::string& stored, const Node& lease);
  void on_written(const Response& response, net::Time sent);
  void release();
  void finish_resigning();
  void rest_after(const Response& response);
  void send(Request request, ApiClient::OnResponse on_response);

  ApiClient& api_;
  Key lease_;
  ProblemLog& log_;
  std::function<void()> on_elected_;
  std::string identity_;
  std::string seen_;  // the holder and its time of renewal
  net::Time seen_since_;
  net::Time leading_until_;
  bool may_hold_ = false;  // a write may have landed though we never heard so
  std::function<void()> on_resigned_;
  ApiClient::Ticket ticket_;
  net::Timer next_round_{[this] { read(); }};
  net::Timer release_deadline_{[this] { finish_resigning(); }};
};

}  // namespace fairlead::kube
