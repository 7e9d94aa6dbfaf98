#pragma once

#include "client/call.h"
#include "policy/auth_service.h"
#include "policy/balancing.h"
#include "policy/body_cap.h"
#include "policy/limiter.h"
#include "policy/password_checker.h"
#include "policy/response_edits.h"
#include "policy/shadow.h"
#include "stream/relay.h"

namespace fairlead::policy {

// What one worker's enforcers share.
struct Resources {
  explicit Resources(client::Client& worker_client) : client(worker_client), auth(worker_client) {}

  client::Client& client;
  AuthService auth;
  PasswordChecker passwords;
};

// Applies a route's policy to one request. It stands before a Call, which holds the request until it is let in.
class Enforcer final : public stream::Relay<Enforcer>, PasswordChecker::Waiter, AuthService::Waiter {
 public:
  // All of it must live until the enforcer is closed.
  struct Subject {
    const Policy& policy;
    const client::Backend* backend;
    const server::Caller& caller;
    client::Destination& destination;
    std::unique_ptr<Seat>& seat;
    std::string& user;  // set once a password or a client certificate proves who it is
    client::Patron patron;
  };

  Enforcer(Resources& resources, const Subject& subject, const Facts& facts)
      : resources_(resources), subject_(subject), policy_(subject.policy), facts_(facts) {}

 private:
  friend Relay;

  void on_request_head(http::Head& head, bool last);
  void on_request_data(std::string_view data);
  void on_request_end(http::Head* trailers);
  size_t splice_request(net::Socket& source, uint64_t limit);
  bool on_hang_up() { return backend().pass_hang_up(); }
  void on_client_closed(const stream::Ending& ending);
  void on_response_head(http::Head& head, bool last);
  void on_response_data(std::string_view data);
  size_t splice_response(net::Socket& source, uint64_t limit);
  void on_backend_ready() {
    note_progress();
    client().on_resume();
  }
  void on_backend_closed(const stream::Ending& ending) { refuse(ending); }

  // The steps of admission, in order.
  Refusal check_at_once(http::Head& request);
  void check_address();
  void check_password();
  void on_password_checked(std::optional<std::string_view> user) override;
  void ask_auth_service();
  void on_auth_answer(const AuthAnswer& answer) override;
  void let_in();
  // Goes on to `next`, unless this outcome settles it.
  void conclude(Refusal refusal, void (Enforcer::*next)());

  void refuse(stream::Ending ending);
  void prepare_error_request(const ErrorPages& pages);
  bool replace_with_error_page(const http::Head& response);
  bool has_error_page_for(int status) const;
  bool show_error_page(int status);
  void note_progress();
  void on_silence();

  Resources& resources_;
  Subject subject_;
  const Policy& policy_;
  Facts facts_;
  client::Call* held_call_ = nullptr;
  ResponseEdits edits_{policy_};
  Choice choice_;
  Shadows shadows_;
  BodyCap cap_;
  Refusal last_refusal_;
  std::unique_ptr<http::Head> error_request_;
  FieldList auth_fields_;
  FieldList error_page_fields_;
  bool timed_ = false;
  bool request_ended_ = false;
  bool responded_ = false;
  bool showing_error_page_ = false;
  net::Timer silence_{[this] { on_silence(); }};
};

}  // namespace fairlead::policy
