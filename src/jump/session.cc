#include "jump/session.h"

#include <malloc.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

namespace fairlead::jump {

Session::Session(ssh_bind identity, net::Descriptor connection) {
  if (!session_) return;
  const int accepted = ssh_bind_accept_fd(identity, get(), connection.get());
  if (ssh_get_fd(get()) == connection.get()) connection.release();
  if (accepted != SSH_OK) return;
  ssh_set_blocking(get(), 0);
  ssh_set_counters(get(), &wire_, &packets_);
  ssh_set_auth_methods(get(), SSH_AUTH_METHOD_PUBLICKEY);
  // What passes through a jump host is encrypted already.
  ssh_options_set(get(), SSH_OPTIONS_COMPRESSION, "none");
  // The rest of the exchange follows from reading.
  started_ = ssh_handle_key_exchange(get()) != SSH_ERROR;
}

size_t Session::write(ssh_channel channel, std::string_view bytes) {
  const auto size = static_cast<uint32_t>(std::min<size_t>(bytes.size(), ssh_channel_window_size(channel)));
  const uint64_t before = packets_.out_bytes;
  const auto taken = static_cast<size_t>(std::max(ssh_channel_write(channel, bytes.data(), size), 0));
  payload_written_ = before + taken;
  packets_when_flushed_ = packets_.out_packets;
  return taken;
}

void Session::flush() {
  if (unsent()) ssh_blocking_flush(get(), 0);
}

void Session::acknowledge_now() const {
  const int on = 1;
  setsockopt(ssh_get_fd(get()), IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
}

// libssh cannot be told to write without reading, so we cannot just stop listening to such a client.
bool Session::flooded() {
  constexpr uint64_t kMostUnsentAnswers = 16384;
  if (!unsent()) packets_when_flushed_ = packets_.out_packets;
  return packets_.out_packets - packets_when_flushed_ > kMostUnsentAnswers;
}

bool Session::closed() const { return !started_ || (ssh_get_status(get()) & (SSH_CLOSED | SSH_CLOSED_ERROR)) != 0; }

std::string Session::why_closed() const {
  const std::string error = session_ ? ssh_get_error(get()) : "out of memory";
  const bool left = error.starts_with("Received SSH_MSG_DISCONNECT") || error == "Socket error: disconnected";
  return left ? "the client left" : error;
}

void Session::disconnect(const std::string& reason) {
  if (!closed()) {
    ssh_session_set_disconnect_message(get(), reason.c_str());
    ssh_set_fd_towrite(get());  // or it would queue the message, and close
    ssh_disconnect(get());
  }
  started_ = false;
  session_.reset();
}

// libssh has no call for it. In its private struct, the number comes just before a pointer that it does give out.
uint32_t largest_packet(ssh_message request) {
  const char* originator = ssh_message_channel_request_open_originator(request);
  const std::string_view whole(reinterpret_cast<const char*>(request), malloc_usable_size(request));
  uint32_t size = 0;
  for (size_t at = sizeof originator; at + sizeof originator <= whole.size(); at += sizeof originator) {
    if (std::memcmp(&whole[at], static_cast<const void*>(&originator), sizeof originator) != 0) continue;
    std::memcpy(&size, &whole[at - sizeof size], sizeof size);
    break;
  }
  return size;
}

}  // namespace fairlead::jump
