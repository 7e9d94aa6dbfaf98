#pragma once

#include <map>

#include "api_proxy/options.h"
#include "api_proxy/toucher.h"
#include "api_proxy/tracker.h"
#include "stream/stream.h"

namespace fairlead::api_proxy {

// Reports changes to owned objects. It learns from requests which kinds are owners, and which resources they use, and
// watches those resources once somebody listens.
class Dependents {
 public:
  // Waits until the watches are in place, so that no later change is missed; but never for long.
  class Waiter : public net::Link<Waiter> {
   public:
    explicit Waiter(std::function<void()> then)
        : timer_([this, then = std::move(then)] {
            unlink();
            then();
          }) {}
    void cancel() {
      unlink();
      timer_.stop();
    }

   private:
    friend Dependents;
    net::Timer timer_;
  };

  Dependents(kube::ApiClient& api, Discovery& discovery, const Options& options);

  // A request for `owner` reads or creates at `path`.
  void note(const Owner& owner, const ApiPath& path);
  void await(Waiter& waiter);
  // The end to link a request for the stream with: of one owner's objects, or of all.
  stream::Stream& open_stream(const std::optional<Owner>& owner);
  void stop();

 private:
  class Subscriber;
  struct Subscription : net::Link<Subscription> {};
  struct OwnerKind {
    std::string api_version;
    bool namespaced;
  };
  struct Followed {
    ApiPath place;
    net::Time noted;
    std::unique_ptr<Tracker> tracker{};
  };

  void follow(const ApiPath& path);
  void follow_once_discovered(const ApiPath& path);
  void track(Followed& followed);
  bool settled() const;
  void on_settled();
  void on_change(const Tracker::Change& change);
  void drop_idle();

  kube::ApiClient& api_;
  Discovery& discovery_;
  const Options& options_;
  bool wanted_;
  std::map<std::string, OwnerKind> owner_kinds_;                      // by Owner::type()
  std::map<std::pair<std::string, std::string>, Followed> followed_;  // by family and scope
  std::map<std::string, kube::ApiClient::Ticket> discovering_;        // by family
  const Tracker::Listener listener_{[this](const auto& change) { on_change(change); }, [this] { on_settled(); }};
  std::optional<Toucher> toucher_;
  net::List<Waiter> waiters_;
  net::List<Subscription> subscriptions_;
  net::Timer sweep_{[this] { drop_idle(); }};
};

}  // namespace fairlead::api_proxy
