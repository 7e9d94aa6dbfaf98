#include "api_proxy/discovery.h"

#include "api_proxy/api_path.h"
#include "kube/node.h"

namespace fairlead::api_proxy {
namespace {

std::vector<Discovery::Resource> resources_in(const kube::Node& list) {
  std::vector<Discovery::Resource> resources;
  for (const kube::Node& entry : list["resources"].children) {
    if (entry["name"].text.contains('/')) continue;
    const auto can = [&](std::string_view verb) {
      return std::ranges::contains(entry["verbs"].children, verb, &kube::Node::text);
    };
    resources.push_back({entry["name"].text, entry["kind"].text, entry["namespaced"].is_true(),
                         can("get") && can("list") && can("watch")});
  }
  return resources;
}

}  // namespace

const Discovery::Resource* Discovery::find(const std::string& api_version, std::string Resource::* by,
                                           std::string_view value) const {
  const auto group = groups_.find(api_version);
  if (group == groups_.end()) return nullptr;
  const auto found = std::ranges::find(group->second, value, by);
  return found == group->second.end() ? nullptr : &*found;
}

kube::ApiClient::Ticket Discovery::refresh(const std::string& api_version, kube::ApiClient::OnResponse then) {
  return api_.send({ApiPath::root_of(api_version)}, [=, this, then = std::move(then)](const kube::Response& response) {
    if (response.ok()) groups_[api_version] = resources_in(kube::parse_json(response.body));
    if (response.status == 404) groups_.erase(api_version);
    then(response);
  });
}

}  // namespace fairlead::api_proxy
