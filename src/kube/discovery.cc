#include "kube/discovery.h"

#include "kube/node.h"
#include "kube/resource.h"

namespace fairlead::kube {

Discovery::Discovery(const Cluster& cluster, std::function<bool()> server_works,
                     std::function<void(const std::vector<Kind>&)> on_answer)
    : cluster_(cluster),
      server_works_(std::move(server_works)),
      on_answer_(std::move(on_answer)),
      next_request_([this] {
        ticket_ = cluster_.api.send({"/apis/" + std::string(kGatewayGroup) + "/v1"},
                                    [this](const Response& response) { on_response(response); });
      }) {
  for (auto kind = static_cast<size_t>(Kind::name_space); kind < kKinds; ++kind)
    missing_.insert(static_cast<Kind>(kind));
  next_request_.start({});
}

// A replica that is ready without its routes would take the place of one that has them, so it waits.
bool Discovery::is_hopeless(const Response& response) {
  constexpr int kMostFailures = 3;
  constexpr auto kPatience = std::chrono::seconds(30);
  if (cluster_.once) return response.status == 0 || ++failures_ >= kMostFailures;
  if (!server_works_()) return false;
  const net::Time now = net::Loop::current().now();
  failing_since_ = failing_since_.value_or(now);
  return now - *failing_since_ >= kPatience;
}

void Discovery::on_response(const Response& response) {
  const Node list = response.ok() ? parse_json(response.body) : Node();
  std::vector<Kind> found;
  for (const Kind kind : missing_) {
    // Namespaces matter only to a Gateway's selectors.
    const std::string_view plural = resource_of(kind == Kind::name_space ? Kind::gateway : kind).plural;
    if (std::ranges::any_of(list["resources"].children, [&](const Node& each) { return each["name"].text == plural; }))
      found.push_back(kind);
  }
  for (const Kind kind : found) missing_.erase(kind);
  if (response.ok() || Cluster::is_refusal(response)) {
    answered_ = true;
    cluster_.log.clear("discovery");
  } else if (!answered_ && is_hopeless(response)) {
    answered_ = true;
    if (response.status != 0 || !cluster_.once) {  // or the lists say so
      cluster_.log.set("discovery", {{"cluster", "going on without the Gateway API, which cannot be discovered: " +
                                                     response.describe()}});
    }
  }
  if (!missing_.empty() && !(cluster_.once && answered_)) next_request_.start(backoff_.next(response.retry_after));
  if (answered_) on_answer_(found);
}

}  // namespace fairlead::kube
