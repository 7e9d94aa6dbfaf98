#pragma once

#include <string>
#include <vector>

#include "net/loop.h"

namespace fairlead::jump {

// Of a channel, on the admin port.
inline constexpr std::string_view kStreamKind = "ssh";

struct Options {
  std::vector<std::string> listen;
  std::string keys = "/etc/secret-volume";
  std::vector<std::string> host_keys;
  std::string kubeconfig;
  std::string context;
  std::string ns;  // empty for the kubeconfig's
  std::string selector;
  std::string own_name;  // of our pod and its Service; empty if we are not to remove them
  unsigned max_logins = 256;
  unsigned max_buffered_mib = 0;  // 0 for the usual
  net::Duration login_timeout = std::chrono::seconds(30);
  net::Duration connect_timeout = std::chrono::seconds(10);
  net::Duration drain_timeout = std::chrono::seconds(25);
  net::Duration unused_for = std::chrono::seconds(600);
  net::Duration pods_stale_after = std::chrono::seconds(60);
  net::Duration keys_stale_after = std::chrono::seconds(5);
};

}  // namespace fairlead::jump
