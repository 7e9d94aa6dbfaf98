#pragma once

#include <string>
#include <vector>

#include "jump/libssh.h"

namespace fairlead::jump {

// What every session begins from: our algorithms, and the host key in the first of `paths` that exists. If none does,
// a new key is saved in the last. Says the fingerprint. Throws std::runtime_error.
Owned<ssh_bind_struct> load_identity(const std::vector<std::string>& paths);

}  // namespace fairlead::jump
