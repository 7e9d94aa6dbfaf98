#include "kube/discovery.h"

#include "kube/cluster.h"
#include "kube/node.h"
#include "kube/resource.h"

namespace fairlead::kube {

Discovery::Discovery(ApiClient& api, bool once, std::function<bool()> server_works,
                     std::function<void(const std::vector<Kind>&)> on_answer)
    : api_(api),
      once_(once),
      server_works_(std::move(server_works)),
      on_answer_(std::move(on_answer)),
      next_request_([this] {
        ticket_ = api_.send({"/apis/" + std::string(kGatewayGroup) + "/v1"},
                            [this](const Response& response) { on_response(response); });
      }) {
  for (auto kind = static_cast<size_t>(Kind::name_space); kind < kKinds; ++kind)
    missing_.insert(static_cast<Kind>(kind));
  next_request_.start({});
}

void Discovery::on_response(const Response& response) {
  constexpr int kMostFailures = 3;
  const Node list = response.ok() ? parse_json(response.body) : Node();
  std::vector<Kind> found;
  for (const Kind kind : missing_) {
    // Namespaces matter only to a Gateway's selectors.
    const std::string_view plural = resource_of(kind == Kind::name_space ? Kind::gateway : kind).plural;
    if (std::ranges::any_of(list["resources"].children, [&](const Node& each) { return each["name"].text == plural; }))
      found.push_back(kind);
  }
  for (const Kind kind : found) missing_.erase(kind);
  answered_ = answered_ || response.ok() || Cluster::is_refusal(response) || (once_ && response.status == 0) ||
              (server_works_() && ++failures_ >= kMostFailures);
  if (!missing_.empty() && !(once_ && answered_)) next_request_.start(backoff_.next(response.retry_after));
  if (answered_) on_answer_(found);
}

}  // namespace fairlead::kube
