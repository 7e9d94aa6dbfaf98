#pragma once

#include <vector>

#include "ingress/keys.h"
#include "ingress/precedence.h"

namespace fairlead::ingress {

struct HostOutcome {
  void note(const Entry* entry, Verdict verdict, std::string_view annotation, std::string_view detail) {
    findings[entry].emplace_back(verdict, std::string(kNginxPrefix).append(annotation), detail);
  }

  std::shared_ptr<const proxy::VirtualHost> routes{};  // null if requests are to go to a wider host
  std::shared_ptr<const proxy::SecureHost> secure{};   // null if there is nothing to say
  FindingsByEntry findings{};
  bool follows_wildcard = false;  // it is to be merged again after its wildcard is
};

struct HostInputs {
  std::string_view label() const { return name.empty() ? "*" : name.view(); }

  template <typename Visit>
  void for_each_path(Entry* entry, Visit visit) const {
    for (Path& path : entry->paths) {
      if (path.host == name) visit(path);
    }
  }

  template <typename Visit>
  void for_each_name(Name::Use use, Visit visit) const {
    for (const Entry* entry : entries) {
      for (const Name& each : entry->names) {
        if (each.host == name && each.use == use) visit(entry, each);
      }
    }
  }

  const kube::Text& name;
  const std::vector<Entry*>& entries;           // all that name it, in order of seniority
  const std::vector<Entry*>* wildcard_entries;  // the same for the wildcard over it, or null
  Entry* common_default;                        // --default-backend-service, or null
  const Defaults& defaults;
  Resources& resources;
  const proxy::RouteTable& table;  // for an alias, its host must be up to date here
};

// Merges what the Ingresses say about one host.
HostOutcome merge_host(const HostInputs& inputs);

}  // namespace fairlead::ingress
