#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "net/loop.h"
#include "tunnel/protocol.h"

namespace fairlead::tunnel {

struct Options {
  bool enabled() const { return to_pods || !targets.empty(); }

  bool to_pods = false;
  std::string kubeconfig;
  std::string context;
  std::vector<std::string> namespaces;  // empty for all
  bool port_forward_only = false;
  bool dial_pods = false;            // even from outside the cluster
  std::vector<std::string> targets;  // NAME=HOST:PORT
  std::string token_file;
  std::vector<std::string> hosts;
  net::Duration review_interval = std::chrono::minutes(1);
  net::Duration resume_timeout = kResumeTimeout;

  std::string peer_listen;
  std::string peer_address;
  std::string peer_certificate;
  std::string peer_key;
};

}  // namespace fairlead::tunnel
