#pragma once

#include "kube/api_client.h"
#include "kube/backoff.h"
#include "kube/json_splitter.h"
#include "kube/node.h"
#include "net/metrics.h"

namespace fairlead::kube {

// Lists one collection and then follows it, for as long as it lives, through every failure.
class Watch {
 public:
  struct Options {
    std::string path;
    std::string selector{};                           // such as `labelSelector=...`, escaped
    bool names_only = false;                          // nothing is listed, and events carry only metadata
    bool once = false;                                // no watch follows the list, and only throttling is waited out
    net::Duration period = std::chrono::seconds(40);  // a watch is asked to end after a little more than this
    bool raw = false;                                 // objects go to on_json() unparsed, in place of on_object()
  };

  class Handler {
   public:
    // A list begins, or begins again. What it does not mention by on_listed() is gone.
    virtual void on_listing() {}
    virtual void on_listed() = 0;
    virtual void on_object(const Node& /*object*/, bool /*deleted*/) {}
    virtual void on_json(std::string_view /*object*/, bool /*deleted*/) {}
    virtual void on_bookmark() {}
    virtual void on_watching() = 0;
    virtual void on_failure(const Response& response) = 0;

   protected:
    ~Handler() = default;
  };

  Watch(ApiClient& api, Options options, Handler& handler);

  // Whether a watch is open now.
  bool following() const { return following_; }
  // All up to this has been handed over. Empty during a list.
  const std::string& version() const { return version_; }
  // In on_listed(): the last page without its items, and its Warning fields.
  const std::string& envelope() const { return splitter_.envelope(); }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  enum class Health : uint8_t { starting, healthy, failing };

  void set_health(Health health);
  void request();
  void on_data(std::string_view data);
  bool hand_over(std::string_view json, bool deleted);
  bool on_event(std::string_view json);
  void on_page(const Response& response);
  void on_watch_ended(const Response& response);
  void on_failure(const Response& response);
  bool forgive_if_healthy();

  ApiClient& api_;
  Options options_;
  Handler& handler_;
  std::string version_;  // empty until a list is complete
  std::string next_page_;
  JsonSplitter splitter_{JsonSplitter::Of::items};
  std::optional<net::Time> answered_;  // when the present request's head came
  Response error_;                     // why it was broken off
  std::vector<std::string> warnings_;
  bool following_ = false;
  int setbacks_ = 0;
  net::Gauge health_{"kube_watches",
                     "Watches on the API server. What a failing one follows may be out of date.",
                     {{"state", {"starting", "healthy", "failing"}}}};
  net::Counter failures_{"kube_watch_failures_total", "Lists and watches that the API server did not answer well."};
  Backoff backoff_;
  ApiClient::Ticket ticket_;
  net::Timer next_request_{[this] { request(); }};
};

}  // namespace fairlead::kube
