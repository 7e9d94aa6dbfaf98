#pragma once

#include <map>

#include "kube/api_client.h"

namespace fairlead::api_proxy {

// The resources that the API server has, as far as it has been asked.
class Discovery {
 public:
  struct Resource {
    std::string name;
    std::string kind;
    bool namespaced = false;
    bool stored = false;  // it can be got, listed and watched, unlike a TokenReview
  };

  explicit Discovery(kube::ApiClient& api) : api_(api) {}

  // Null if unknown. `by` is &Resource::name or &Resource::kind.
  const Resource* find(const std::string& api_version, std::string Resource::* by, std::string_view value) const;
  [[nodiscard]] kube::ApiClient::Ticket refresh(const std::string& api_version, kube::ApiClient::OnResponse then);

 private:
  kube::ApiClient& api_;
  std::map<std::string, std::vector<Resource>> groups_;
};

}  // namespace fairlead::api_proxy
