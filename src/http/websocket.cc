#include "http/websocket.h"

#include <openssl/rand.h>

#include <array>

#include "net/digest.h"

namespace fairlead::http {

std::string make_websocket_key() {
  std::array<char, 16> nonce{};
  RAND_bytes(reinterpret_cast<unsigned char*>(nonce.data()), nonce.size());
  return net::base64_encode({nonce.data(), nonce.size()});
}

std::string websocket_accept_for(std::string_view key) {
  return net::base64_encode(net::digest("SHA1", std::string(key) + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"));
}

}  // namespace fairlead::http
