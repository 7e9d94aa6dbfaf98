#pragma once

#include <functional>
#include <optional>

#include "client/client.h"
#include "kube/child_process.h"
#include "tunnel/login_file.h"

namespace fairlead::tunnel {

// The gateway, as one login reaches it.
class Remote {
 public:
  using Join = std::function<void(stream::Stream& websocket_end)>;

  struct Answer {
    std::string failure{};  // one line, with the fix; empty for success
    int status = 0;         // only of the gateway's own answer
    std::string body{};
    Join join{};  // for a WebSocket that has opened. It is closed unless the callback uses this
  };

  struct Question {
    std::string target;  // below the login's path
    bool websocket = false;
    std::string ticket{};
    std::string token{};  // in place of the current one
    net::Duration patience = std::chrono::seconds(60);
  };

  using OnAnswer = std::function<void(const Answer&, const std::string& token)>;

  explicit Remote(Login login)
      : login_(std::move(login)), url_(server_url(login_.tls_server.empty() ? login_.server : login_.tls_server)) {}

  const Login& login() const { return login_; }
  // Once a plain URL has led to the gateway over TLS, it is not asked again: the next network may be a hostile one.
  const kube::Url& url() const { return url_; }
  // Dropping the result means that the callback will not come.
  [[nodiscard]] std::shared_ptr<OnAnswer> ask(Question question, OnAnswer on_answer);
  // The same, running the loop until then.
  Answer await(Question question);

 private:
  class Request;
  using OnToken = std::function<void(const std::string& token, const std::string& failure)>;

  void with_token(OnToken on_token);
  void on_command_exit(const std::string& output, const std::string& failure);
  std::shared_ptr<const client::Backend> backend_for(const kube::Url& url);

  Login login_;
  kube::Url url_;
  client::Client client_{std::chrono::seconds(10)};
  std::shared_ptr<const net::TlsClient> tls_;
  std::string commanded_token_;
  std::optional<kube::ChildProcess> command_;
  std::vector<OnToken> awaiting_token_;
};

}  // namespace fairlead::tunnel
