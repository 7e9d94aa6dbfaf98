#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>

#include "jump/channel.h"
#include "jump/key_folder.h"
#include "jump/meters.h"

namespace fairlead::jump {

// What connections share.
struct Context {
  const Options& options;
  ssh_bind identity;
  const KeyFolder& keys;
  const Pods& pods;
  Audit& audit;
  Meters& meters;
  const bool& draining;
  std::function<void()> on_login_or_end;
};

// One client: its login, and then its channels.
class Connection final : public net::Resident, public net::Link<Connection>, net::Watcher {
 public:
  // It is on `logging_in`, and then on `logged_in`, until it ends.
  Connection(const Context& context, net::Descriptor socket, const net::Address& client,
             net::List<Connection>& logging_in, net::List<Connection>& logged_in);

  const net::Address& client() const { return client_; }
  // Ends what the keys no longer allow.
  void review_access();
  // The client is told the reason. `login` is how it counts if it has not logged in.
  void end(const std::string& reason, Login login = Login::refused);
  void stop_if_idle();
  void stop();

 private:
  void on_events(uint32_t) override { wake(); }
  void on_next_turn() override { wake(); }
  void on_end_of_turn() override;
  void list_backlogs(std::vector<net::Backlog>& into) override;

  void wake() { net::Loop::current().call_at_end_of_turn(*this); }
  bool alive();
  void receive();
  void advance_channels();
  void handle(Message message);
  void authenticate(ssh_message request);
  void open_channel(Message request);
  void refuse(ssh_message request, const std::string& reason, Fields target);
  void record_refusal(const std::string& reason, Fields target);
  void record(std::string_view event, const Fields& details = {});

  const Context& context_;
  net::List<Connection>& logged_in_;
  net::Address client_;
  uint64_t number_;
  Session session_;
  std::optional<std::string> user_;  // once it has tried to log in
  std::string offered_;              // the fingerprint of the last key
  unsigned attempts_ = 0;
  std::optional<Grant> grant_;
  std::string key_name_;
  net::OpenStream caller_{.kind = kStreamKind, .start = {}, .client = client_};
  std::list<Channel> channels_;
  net::Timer login_deadline_{[this] { end("the login took too long", Login::timed_out); }};
};

}  // namespace fairlead::jump
