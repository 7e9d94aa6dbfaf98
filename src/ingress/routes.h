#pragma once

#include "ingress/entry.h"

namespace fairlead::ingress {

// One path of one Ingress, with what the rest of its host adds.
struct Placement {
  Circumstances circumstances() const;

  const Entry& entry;
  Path& path;
  bool regex = false;
  bool tls = false;
  const Profile* client_rule = nullptr;
  const Profile* closed_by = nullptr;
  const Entry* canary = nullptr;
  const Path* canary_path = nullptr;
  uint32_t since = UINT32_MAX;  // when its namespace came to the host
};

// Whether the path makes its namespace's paths on the host into patterns.
bool asks_for_regex(const Profile& profile, const Path& path);

// Sets `path.route`. A path that cannot be matched as written gets a finding, and then a closed route if it is
// protected, or else none.
void make_route(const Placement& placement, const Defaults& defaults, Resources& resources, Findings& findings);

// For bytes that are not HTTP to us.
proxy::RoutePointer make_passthrough_route(const Entry& entry, const Path& path, const Profile* closed_by,
                                           Resources& resources);

proxy::RoutePointer make_www_redirect(const Entry& entry, const kube::Text& target, const Defaults& defaults);

}  // namespace fairlead::ingress
