#include "jump/host.h"

#include <sys/resource.h>

#include <csignal>
#include <format>

#include "jump/connection.h"
#include "jump/identity.h"
#include "jump/self_removal.h"
#include "kube/resource.h"
#include "net/closing.h"
#include "net/crowding.h"
#include "net/listener.h"

namespace fairlead::jump {
namespace {

class Host {
 public:
  Host(const Options& options, const kube::Config& cluster) : options_(options), api_(cluster) {
    for (const std::string& address : options.listen) {
      ports_.push_back(net::BoundSocket::listen_on(address));
      net::say("listening on ssh://" + ports_.back().address.text());
    }
    if (!options.own_name.empty()) removal_.emplace(api_, pods_, options, [this] { loop_.stop(); });
    for (const int signal : {SIGTERM, SIGINT}) loop_.on_signal(signal, [this] { drain(); });
  }

  bool is_ready() const { return !listeners_.empty() && pods_.known(); }

  std::vector<kube::Problem> problems() const {
    std::vector<kube::Problem> all = keys_.problems();
    if (!pods_.trouble().empty()) all.push_back({"cluster", pods_.trouble()});
    return all;
  }

 private:
  static void tell(net::List<Connection>& connections, void (Connection::*event)()) {
    for (auto next = connections.begin(); next != connections.end();) ((*next++).*event)();
  }

  // Until the first answer about pods, clients wait in the kernel's queue.
  void on_pods() {
    if (!ports_.empty()) {
      for (net::BoundSocket& port : std::exchange(ports_, {})) {
        listeners_.push_back(&net::spawn<net::Listener>(std::move(port.fd), std::bind_front(&Host::admit, this)));
      }
      net::say("ready");
    }
    reconsider();
  }

  void admit(net::Descriptor socket, const net::Address& client) {
    if (draining_) return;
    if (logging_in_.size() >= options_.max_logins) make_room();
    net::spawn<Connection>(context_, std::move(socket), client, logging_in_, logged_in_);
  }

  void make_room() {
    net::first_of_greediest(logging_in_, &Connection::client)->end("too many logins are under way", Login::crowded_out);
  }

  void reconsider() {
    if (removal_) removal_->reconsider(!logged_in_.empty());
    // Not at once: if an operator closed the last stream, their answer is still to be written.
    if (draining_ && logged_in_.empty() && !leave_.running()) leave_.start(kLeavePoll);
  }

  // A slow pod may not yet have taken all that a closed channel carried.
  void leave_if_done() {
    drain_deadline_.running() && net::closing_sockets_owe_bytes() ? leave_.start(kLeavePoll) : loop_.stop();
  }

  // Not the loop's own drain, which would close the admin port too.
  void drain() {
    if (std::exchange(draining_, true)) {
      drain_deadline_.stop();
      return tell(logged_in_, &Connection::stop);
    }
    net::say("draining; a second signal ends the open connections now");
    ports_.clear();
    drain_deadline_.start(options_.drain_timeout);
    for (net::Listener* listener : std::exchange(listeners_, {})) listener->close();
    tell(logging_in_, &Connection::stop);
    tell(logged_in_, &Connection::stop_if_idle);
    reconsider();
  }

  net::Loop& loop_ = net::Loop::current();
  const Options& options_;
  net::List<Connection> logging_in_;
  net::List<Connection> logged_in_;
  bool draining_ = false;
  Audit audit_;
  Meters meters_;
  kube::ApiClient api_;
  KeyFolder keys_{options_.keys, options_.keys_stale_after, [this] { tell(logged_in_, &Connection::review_access); }};
  Owned<ssh_bind_struct> identity_ = load_identity(options_.host_keys);
  Pods pods_{api_, options_, [this] { on_pods(); }};
  std::optional<SelfRemoval> removal_;
  Context context_{options_, identity_.get(), keys_, pods_, audit_, meters_, draining_, [this] { reconsider(); }};
  std::vector<net::BoundSocket> ports_;
  std::vector<net::Listener*> listeners_;
  static constexpr auto kLeavePoll = std::chrono::milliseconds(20);
  net::Timer leave_{[this] { leave_if_done(); }};
  net::Timer drain_deadline_{[this] { drain(); }};
};

}  // namespace

void run(Options options, const std::function<void(const Status&)>& run_loop) {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);

  const kube::Config cluster = kube::load_config(options.kubeconfig, options.context);
  if (options.ns.empty()) options.ns = cluster.ns.empty() ? "default" : cluster.ns;
  if (!kube::is_object_name(options.ns)) {
    throw std::invalid_argument(std::format("'{}' is not the name of a namespace", options.ns));
  }
  net::Loop loop;
  Host host(options, cluster);
  run_loop({[&] { return host.is_ready(); }, [&] { return host.problems(); }});
}

}  // namespace fairlead::jump
