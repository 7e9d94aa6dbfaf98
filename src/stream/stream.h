#pragma once

#include <memory>
#include <string_view>

#include "http/head.h"
#include "net/socket.h"
#include "stream/ending.h"

namespace fairlead::stream {

// One end of a request and its response, whatever the protocol. Ends are linked in pairs, and each calls the methods
// below on its peer with what it has read: heads, data, then the end of its direction. After a 101 both directions
// open again, for the tunnel's bytes and another end.
//
// - Any call may come straight back, and may close the caller. An unlinked end's peer ignores everything.
// - Writes are always taken. A producer asks congested() before it reads more, and then waits for on_resume().
// - Either end may close(). The end that faces the backend does so when both directions are complete.
class Stream {
 public:
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  static void link(Stream& a, Stream& b) {
    a.peer_ = &b;
    b.peer_ = &a;
  }

  // `last`: there is no body, and write_end() will not follow. The callee may move from `head`.
  virtual void write_head(http::Head& head, bool last) = 0;
  virtual void write_data(std::string_view data) = 0;
  // `trailers` may be null. The callee may move from it.
  virtual void write_end(http::Head* trailers) = 0;
  virtual bool congested() const = 0;
  // The peer is no longer congested. Spurious calls are harmless.
  virtual void on_resume() = 0;
  // The peer has gone. A complete message is still delivered, and an incomplete one is aborted.
  virtual void on_closed(const Ending& ending) = 0;

  // The request is unacceptable, but can still be answered. `head` is what was read of it, if that was not written.
  virtual void on_bad_request(const Ending& ending, const http::Head* /*head*/) { close(ending); }
  // An HTTP/1.1 client sent FIN after its request: it has either left or is waiting for the answer. True if the
  // backend can be told just that.
  virtual bool pass_hang_up() { return false; }

  // Two shortcuts for ends that are a socket with no framing in the way. As Socket::splice_from().
  virtual size_t splice_from(net::Socket& /*source*/, uint64_t /*limit*/) { return 0; }
  // The socket of an established tunnel, for the caller to take just before it closes.
  virtual std::unique_ptr<net::Socket>* tunnel_socket() { return nullptr; }

 protected:
  Stream() = default;
  ~Stream() { part(); }

  Stream& peer() const { return *peer_; }
  bool linked() const { return peer_ != nobody; }
  // Unlinks, and tells the peer why.
  void close(const Ending& ending) { part().on_closed(ending); }
  // Unlinks, and links the peer with `successor`.
  void hand_over(Stream& successor) { link(part(), successor); }

 private:
  class Nobody;
  Stream& part() {
    Stream& former = *peer_;
    if (linked()) former.peer_ = peer_ = nobody;
    return former;
  }

  static Stream* const nobody;
  Stream* peer_ = nobody;
};

}  // namespace fairlead::stream
