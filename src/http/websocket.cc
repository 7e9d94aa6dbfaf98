#include "http/websocket.h"

#include <array>

#include "net/digest.h"
#include "net/random.h"

namespace fairlead::http {

std::string make_websocket_key() { return net::base64_encode(net::random_bytes(16)); }

std::string websocket_accept_for(std::string_view key) {
  return net::base64_encode(net::digest("SHA1", std::string(key) + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"));
}

std::string offer_websocket(Head& request, std::string_view subprotocol) {
  const std::string key = make_websocket_key();
  request.method = "GET";
  request.upgrade = "websocket";
  request.add("Sec-WebSocket-Version", "13");
  request.add("Sec-WebSocket-Key", key);
  if (!subprotocol.empty()) request.add("Sec-WebSocket-Protocol", subprotocol);
  return websocket_accept_for(key);
}

std::optional<Head> accept_websocket(const Head& request, bool bodiless, std::string_view subprotocol) {
  const auto key = request.find("sec-websocket-key");
  if (!has_token(request.upgrade, "websocket") || !bodiless || (!key && request.version != Version::http2)) return {};
  Head head;
  head.status = 101;
  head.upgrade = "websocket";
  if (key) head.add("Sec-WebSocket-Accept", websocket_accept_for(*key));
  if (!subprotocol.empty()) head.add("Sec-WebSocket-Protocol", subprotocol);
  return head;
}

}  // namespace fairlead::http
