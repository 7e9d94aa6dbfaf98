#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "net/loop.h"

namespace fairlead::api_proxy {

struct GateOptions {
  std::string address = "127.0.0.1";
  std::string token_file;
  std::string api_prefix = "/";
  std::vector<std::string> accept_hosts;
  std::vector<std::string> accept_paths;
  std::vector<std::string> reject_paths;
  std::vector<std::string> reject_methods;
  bool disable_filter = false;
};

struct Options {
  // The namespace of the watch that covers `ns`, which is empty for all. Null if there is none.
  const std::string* watch_scope(std::string_view ns) const {
    static const std::string all;
    const auto found = std::ranges::find(namespaces, ns);
    return namespaces.empty() ? &all : found == namespaces.end() ? nullptr : &*found;
  }

  GateOptions gate;
  std::string www;
  std::string www_prefix = "/static/";
  std::vector<std::string> namespaces;
  bool no_cache = false;
  bool cache_secrets = false;
  unsigned cache_mib = 256;
  net::Duration cache_idle = std::chrono::minutes(10);
  bool touch_owner = false;
  net::Duration touch_interval = std::chrono::seconds(5);
};

}  // namespace fairlead::api_proxy
