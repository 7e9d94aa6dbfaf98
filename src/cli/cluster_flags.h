#pragma once

#include "cli/flags.h"
#include "ingress/options.h"

namespace fairlead::cli {

void add_kubeconfig_flags(Flags& flags, std::string& kubeconfig, std::string& context);
void add_object_flags(Flags& flags, ingress::Options& options);
inline bool has_source(const ingress::Options& objects) { return objects.cluster || !objects.files.empty(); }

}  // namespace fairlead::cli
