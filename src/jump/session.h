#pragma once

#include <string>
#include <string_view>

#include "jump/libssh.h"
#include "net/descriptor.h"

namespace fairlead::jump {

// A libssh session that never blocks, with what an edge-triggered loop must know about it.
//
// libssh does its own I/O, and any call that sends may also read, and so run the channels' callbacks or queue a
// message. Whoever drives it therefore goes on until traffic() stands still.
class Session {
 public:
  // Sends the greeting. If that cannot be done, the session is closed().
  Session(ssh_bind identity, net::Descriptor connection);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  ssh_session get() const { return session_.get(); }
  // Returns a queued message; or else reads and writes once, and returns a message if that brought one.
  Message next_message() { return Message(ssh_message_get(get())); }
  // How much of `bytes` was taken, which is nothing while the client changes keys.
  size_t write(ssh_channel channel, std::string_view bytes);
  void flush();
  // OpenSSH leaves Nagle's algorithm on while it logs in, so each acknowledgement that we delay costs it 40 ms.
  void acknowledge_now() const;

  uint64_t traffic() const { return wire_.in_bytes + wire_.out_bytes; }
  // Output is waiting, for the kernel or for new keys.
  bool congested() const { return unsent() || packets_.out_bytes < payload_written_; }
  // The client goes on asking, and reads none of the answers.
  bool flooded();
  bool closed() const;
  std::string why_closed() const;
  // Frees all channels. OpenSSH prints the reason.
  void disconnect(const std::string& reason);

 private:
  bool unsent() const { return (ssh_get_status(get()) & SSH_WRITE_PENDING) != 0; }

  ssh_counter_struct wire_{};
  ssh_counter_struct packets_{};
  uint64_t payload_written_ = 0;  // what packets_.out_bytes will reach once nothing waits for new keys
  uint64_t packets_when_flushed_ = 0;
  Owned<ssh_session_struct> session_{ssh_new()};
  bool started_ = false;
};

// The most that the client takes in one packet of the `direct-tcpip` channel that it asks for. Zero if that is unknown.
uint32_t largest_packet(ssh_message request);

}  // namespace fairlead::jump
