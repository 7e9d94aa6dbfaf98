#include "net/certificate_file.h"

#include <algorithm>
#include <stdexcept>

#include "net/certificate.h"
#include "net/file.h"

namespace fairlead::net {

std::vector<Owned<X509>> read_certificates(std::string_view flag, const std::vector<std::string>& paths) {
  std::vector<Owned<X509>> certificates;
  for (const std::string& path : paths) {
    const std::string pem = read_file(path);
    try {
      std::ranges::move(parse_certificates(pem), std::back_inserter(certificates));
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(std::string(flag) + ' ' + path + ": " + error.what());
    }
  }
  return certificates;
}

}  // namespace fairlead::net
