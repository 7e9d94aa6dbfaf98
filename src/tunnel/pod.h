#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "kube/node.h"
#include "net/address.h"

namespace fairlead::tunnel {

// What tunnels need to know of a pod.
struct Pod {
  explicit Pod(const kube::Node& object);
  // How well it answers to a SkyPilot cluster's name: 0 for not at all, and 3 for exactly.
  int skypilot_match(std::string_view typed) const;

  std::string ns;
  std::string name;
  std::string phase;
  std::optional<net::Address> address;
  std::string node_address;
  bool ready = false;
  bool terminating = false;
  std::map<std::string, uint16_t> named_ports;
  bool skypilot_head = false;
  std::string skypilot_name;  // as its user typed it
  std::string name_on_cloud;
};

// A LabelSelector, as a query has it but not escaped.
std::string selector_text(const kube::Node& match_labels, const kube::Node& match_expressions = {});

}  // namespace fairlead::tunnel
