#pragma once

#include "kube/cluster.h"
#include "kube/watch.h"

namespace fairlead::kube {

// Keeps all objects of one kind, in one namespace or in all, in the store.
class Mirror final : Watch::Handler {
 public:
  enum class State { waiting, refused, listed };

  // With `service`, only that Service or its EndpointSlices. `on_state` is called when state() changes.
  Mirror(const Cluster& cluster, Kind kind, const std::string& ns, const Text& service, std::function<void()> on_state);

  Kind kind() const { return kind_; }
  State state() const { return state_; }

 private:
  void on_listing() override;
  void on_listed() override;
  void on_object(const Node& node, bool deleted) override;
  void on_watching() override;
  void on_failure(const Response& response) override;

  const Cluster& cluster_;
  Kind kind_;
  std::string ns_;
  Text service_;
  std::function<void()> on_state_;
  State state_ = State::waiting;
  std::set<Key> unconfirmed_;  // during a list
  Watch watch_;
};

}  // namespace fairlead::kube
