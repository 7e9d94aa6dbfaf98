#pragma once

#include "kube/backoff.h"
#include "tunnel/petition.h"
#include "tunnel/remote.h"
#include "tunnel/session.h"

namespace fairlead::tunnel {

std::string query_for(const Wish& wish);

// The user's end of a resumable stream, which opens it and then reconnects whenever the path breaks.
class ClientSession final : public Session {
 public:
  // `on_done` is given why it failed, or nothing.
  ClientSession(Remote& remote, const Wish& wish, std::function<void(const std::string& failure)> on_done);

 private:
  void dial();
  void on_answer(const Remote::Answer& answer, const std::string& token);
  void on_greeted(std::string_view ticket) override;
  void on_detached(const std::string& why) override;
  void on_finished(const std::string& failure) override;
  std::string explain(const stream::Ending& ending) const override { return ending.detail; }

  Remote& remote_;
  std::string query_;
  std::function<void(const std::string&)> on_done_;
  std::string ticket_;
  std::string token_;
  int false_starts_ = 0;
  std::optional<net::Time> lost_at_;
  bool warned_ = false;
  kube::Backoff backoff_;
  std::shared_ptr<Remote::OnAnswer> asking_;
  net::Timer retry_{[this] { dial(); }};
};

}  // namespace fairlead::tunnel
