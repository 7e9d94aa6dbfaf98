#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kube/objects.h"
#include "net/address.h"

namespace fairlead::jump {

// What one line of an authorized_keys file allows.
struct Grant {
  // One pattern of `from=`.
  struct Source {
    bool negated = false;
    std::optional<net::Cidr> range;
    std::string wildcard;  // if there is no range
  };
  // One `permitopen=`.
  struct Target {
    std::string host;              // or `*`
    std::optional<uint16_t> port;  // any, if there is none
  };

  bool admits(const net::Address& client) const;
  bool permits(std::string_view host, uint16_t port) const;

  std::string file;
  std::string fingerprint;
  std::vector<Source> sources;  // empty for any
  std::vector<Target> targets;  // empty for any
};

struct KeyFile {
  std::vector<Grant> grants;
  std::vector<kube::Problem> problems;  // they quote no key, in case it is a private one
};

KeyFile parse_key_file(const std::string& path, std::string_view text);

}  // namespace fairlead::jump
