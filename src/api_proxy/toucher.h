#pragma once

#include <map>

#include "api_proxy/discovery.h"
#include "api_proxy/owner.h"

namespace fairlead::api_proxy {

// Stamps an annotation on owners, one request at a time. An owner is stamped at most once in an interval, and always
// after the last change.
class Toucher {
 public:
  Toucher(kube::ApiClient& api, Discovery& discovery, net::Duration interval)
      : api_(api), discovery_(discovery), interval_(interval) {}

  void touch(const Owner& owner);

 private:
  struct Turn {
    Owner owner;
    bool wanted;
  };

  void run();
  void stamp(const Owner& owner, bool discovered);
  void on_stamped(const Owner& owner, const kube::Response& response);

  kube::ApiClient& api_;
  Discovery& discovery_;
  net::Duration interval_;
  std::map<std::string, Turn> turns_;
  std::multimap<net::Time, std::string> schedule_;  // each of the turns, once
  kube::ApiClient::Ticket ticket_;
  bool complained_ = false;
  net::Timer next_{[this] { run(); }};
};

}  // namespace fairlead::api_proxy
