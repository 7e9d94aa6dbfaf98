#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "client/backend.h"
#include "http/head.h"
#include "kube/credentials.h"
#include "kube/kubeconfig.h"
#include "net/tls_context.h"

namespace fairlead::kube {

struct Request {
  std::string target;  // below the server's own path
  std::string_view method = "GET";
  std::string body{};
  std::string_view content_type = "application/json";
  std::string_view accept = "application/json";
  net::Duration patience = std::chrono::seconds(30);  // the longest silence
  // For a caller with no retries of its own. Like client-go, it then asks again after up to ten 429s.
  bool outwaits_throttling = false;
};

struct Response {
  bool ok() const { return status / 100 == 2; }
  // Why there was no answer, or the status with the server's own message.
  std::string describe() const;

  int status = 0;  // zero if there was no whole answer
  std::string body{};
  std::string failure{};
  net::Duration retry_after{};
  std::vector<std::string> warnings{};
};

// The way to the API server and the credentials to present, as of one moment. Immutable, so any thread may use it to
// send a request of its own making, such as an upgrade, through its own client::Client.
struct Access {
  // Sets the authority, puts the server's path before the target, and adds the credentials.
  void address(http::Head& request) const;

  std::shared_ptr<const client::Backend> backend;
  std::string authority;
  std::string path;
  std::vector<std::pair<std::string, std::string>> fields;
  uint64_t generation = 0;
};

// Makes requests to one API server, with a user's credentials, on the calling thread's loop.
class ApiClient {
  class Exchange;

 public:
  using OnResponse = std::function<void(const Response&)>;
  using OnData = std::function<void(std::string_view)>;
  struct Cancel {
    void operator()(Exchange* exchange) const;
  };
  // Dropping it cancels the request; that is safe inside its callbacks. It must not outlive the client.
  using Ticket = std::unique_ptr<Exchange, Cancel>;

  // Throws std::runtime_error if a certificate or a token cannot be used.
  explicit ApiClient(const Config& config);

  // The callbacks come from the loop. With `on_data`, the body of a success goes there as it arrives, beginning
  // with an empty piece. A 401 is tried again if there are newer credentials; most other retries are the caller's.
  [[nodiscard]] Ticket send(Request request, OnResponse on_response, OnData on_data = {});

  // Null while a credential plugin runs, which this starts if need be. It is the same object until something changes.
  std::shared_ptr<const Access> access();
  // The server answered 401 to it. True if access() may now give something else.
  bool rejected(const Access& access) { return credentials_.rejected(access.generation); }
  const Config& config() const { return config_; }
  // PEM, as their file has them now. One that cannot be used leaves the last in force.
  const std::string& authorities();

 private:
  class Attempt;
  struct Connections;
  struct Waiter : net::Link<Waiter> {};

  const std::shared_ptr<Connections>& connections();
  void on_renewed(const std::string& failure);

  Config config_;
  std::shared_ptr<const net::TlsTrust> trust_;
  net::Time authorities_due_;
  Credentials credentials_;
  std::shared_ptr<Connections> connections_;
  std::shared_ptr<const Access> access_;
  net::List<Waiter> awaiting_credentials_;
};

}  // namespace fairlead::kube
