#include "kube/mirror.h"

#include "http/escapes.h"
#include "kube/decode.h"
#include "kube/resource.h"

namespace fairlead::kube {
namespace {

constexpr std::string_view kVerbs = "list and watch";

std::string selector_for(Kind kind, const Text& service) {
  if (service.empty()) return "";
  return kind == Kind::service
             ? "fieldSelector=" + http::escape_component("metadata.name=" + service.str())
             : "labelSelector=" + http::escape_component("kubernetes.io/service-name=" + service.str());
}

}  // namespace

Mirror::Mirror(const Cluster& cluster, Kind kind, const std::string& ns, const Text& service,
               std::function<void()> on_state)
    : cluster_(cluster),
      kind_(kind),
      ns_(ns),
      service_(service),
      on_state_(std::move(on_state)),
      watch_(cluster.api,
             {.path = resource_of(kind).path(ns), .selector = selector_for(kind, service), .once = cluster.once},
             *this) {}

void Mirror::on_listing() {
  unconfirmed_.clear();
  for (const Key& key : cluster_.store.cluster_keys(kind_, ns_)) {
    const Meta& object = *cluster_.store.find_in(kind_, key, {});
    const Text& service =
        kind_ == Kind::endpoint_slice ? static_cast<const EndpointSlice&>(object).service : object.name;
    if (service_.empty() || service == service_) unconfirmed_.insert(unconfirmed_.end(), key);
  }
}

void Mirror::on_object(const Node& node, bool deleted) {
  Object object = decode(kind_, node);
  const Key key = meta_of(object).key();
  unconfirmed_.erase(key);
  deleted ? cluster_.erase(kind_, key) : cluster_.put(std::move(object));
}

void Mirror::on_listed() {
  for (const Key& key : std::exchange(unconfirmed_, {})) cluster_.erase(kind_, key);
  if (std::exchange(state_, State::listed) != State::listed) on_state_();
}

void Mirror::on_watching() { cluster_.report_success(kVerbs, kind_, ns_); }

void Mirror::on_failure(const Response& response) {
  cluster_.report(kVerbs, kind_, ns_, response);
  if (state_ != State::waiting || !(cluster_.once || Cluster::is_refusal(response))) return;
  state_ = State::refused;
  on_state_();
}

}  // namespace fairlead::kube
