#pragma once

#include <map>
#include <memory>
#include <vector>

#include "ingress/profile.h"
#include "proxy/route_table.h"

namespace fairlead::ingress {

// What the other Ingresses of its host mean for a route.
struct Circumstances {
  bool operator==(const Circumstances&) const = default;

  uint32_t client_rule = 0;  // the ids of profiles, or zero
  uint32_t closed_by = 0;
  bool regex = false;
  bool tls = false;
};

struct Path {
  enum class Kind : uint8_t { exact, prefix, text, unmatched, app_root };

  // For people.
  std::string label() const;

  kube::Text host;
  kube::Text text;
  kube::IngressBackend backend;
  Kind kind;
  Circumstances made_for{};
  proxy::RoutePointer route{};  // kept until its Ingress, its Service or its circumstances change
};

// A host that an Ingress names other than by a path.
struct Name {
  enum class Use : uint8_t { rule_without_paths, tls, alias, www };

  kube::Text host;
  Use use;
  kube::Text stands_for{};
  std::shared_ptr<const net::Certificate> certificate{};
};

// One Ingress of ours, translated as far as it can be without the others. It does not refer to the store's object, so
// it can go on serving while the next version waits for a Secret.
struct Entry {
  // Each once.
  std::vector<kube::Text> hosts() const;
  bool has_rule_for(const kube::Text& host) const;
  Findings findings() const;

  kube::Key key;
  uint32_t created = 0;
  std::shared_ptr<const Profile> profile{};  // null until its first version is in use
  std::vector<Path> paths{};
  std::vector<Name> names{};
  std::vector<kube::Change> dependencies{};

  struct Notes {
    Findings own;
    std::map<kube::Text, Findings> by_host;
  };
  std::unique_ptr<Notes> notes{};  // most have none
};

// The order in which conflicts are won.
bool is_senior(const Entry* a, const Entry* b);

// `previous` lends its certificates in place of ones that have turned bad. Dependencies are left in `lookup`.
Entry translate(const kube::Ingress& ingress, const Entry& previous, const Defaults& defaults, Lookup& lookup);

}  // namespace fairlead::ingress
