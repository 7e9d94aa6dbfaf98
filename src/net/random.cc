#include "net/random.h"

#include <openssl/rand.h>

#include <stdexcept>

#include "net/openssl.h"

namespace fairlead::net {

std::string random_bytes(size_t count) {
  std::string bytes(count, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(count)) != 1) {
    throw std::runtime_error("there is no randomness: " + take_openssl_error());
  }
  return bytes;
}

}  // namespace fairlead::net
