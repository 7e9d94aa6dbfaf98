#pragma once

#include <vector>

#include "net/openssl.h"

namespace fairlead::net {

// Every certificate in the PEM files that `flag` named. Throws std::runtime_error, naming the flag and the file.
std::vector<Owned<X509>> read_certificates(std::string_view flag, const std::vector<std::string>& paths);

}  // namespace fairlead::net
