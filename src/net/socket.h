#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "net/address.h"
#include "net/buffer.h"
#include "net/descriptor.h"
#include "net/loop.h"
#include "net/tcp.h"

namespace fairlead::net {

class TlsSession;

// A TCP connection, plain or TLS, that holds no buffer while it is idle.
//
// Reads land in the thread's scratch space and are valid until the handler returns. Writes never fail or block:
// they are gathered until the end of the turn, and what the kernel will not take waits here. A writer bounds that
// by producing nothing more while congested().
//
// It belongs to a Resident, so it outlives the turn in which it is closed.
class Socket final : private Watcher {
 public:
  // The most that one read returns, which is also one connection's share of a turn. With its framing and what
  // was waiting, it fits in one of Buffer's bulk blocks.
  static constexpr size_t kReadSize = 208 * 1024;

  class Handler {
   public:
    // There may be input, its end, or an error. A handler that does not read now calls wake() when it wants to.
    virtual void on_readable() = 0;
    // Congestion is over, a connect has finished, or request_writable() was called.
    virtual void on_writable() = 0;

   protected:
    ~Handler() = default;
  };

  enum class Input : uint8_t {
    open,
    ended,      // FIN, or TLS close_notify
    truncated,  // FIN on a TLS connection with no close_notify
    failed,
  };

  // `client` marks one of those counted by Loop::clients().
  Socket(Descriptor connected, bool client);
  // Starts to connect. The outcome is on_writable(), with broken() set if it failed.
  explicit Socket(const Address& address);
  ~Socket();
  void set_handler(Handler& handler) { handler_ = &handler; }

  // What keep() held back, followed by what one read adds. The handler passes the unused rest to keep().
  std::string_view read();
  std::string_view held() const { return held_.view(); }
  void keep(std::string_view rest);
  // Whether more is known to have come, here or in the kernel.
  bool has_unread() const { return readable_ || !held_.empty(); }
  Input input() const { return input_; }
  // Asks for on_readable() in the next turn, if there is anything to report.
  void wake();

  void write(std::initializer_list<std::string_view> pieces);
  // As write(), without waiting for the end of the turn.
  void write_now(std::string_view bytes);
  // For serialising in place. Valid until the next call.
  Buffer& output();
  // Ends our direction once all is sent. TLS says close_notify only for a `clean` end.
  void end_output(bool clean = true);
  void request_writable();
  void flush();
  bool congested() const { return !writable_ && !broken_; }
  bool flushed() const;

  // Moves up to `limit` bytes from `source` inside the kernel. Zero means that this cannot be done now, or is not
  // worth it: read() instead.
  size_t splice_from(Socket& source, uint64_t limit);

  // Bytes that keep() held back are taken as the start of the peer's handshake.
  void start_tls(std::unique_ptr<TlsSession> session);
  TlsSession* tls() const { return tls_.get(); }

  // Nothing more can be sent. Input that arrived earlier can still be read.
  bool broken() const { return broken_; }
  std::string error_text() const;

  Address local_address() const { return tcp::local_address(fd_.get()); }
  Address peer_address() const { return tcp::peer_address(fd_.get()); }

  // For Resident::list_backlogs(). Dropping it breaks the socket, which its handler then hears of.
  void list_backlog(std::vector<Backlog>& into);
  // Counts it, until it is closed, among the connections of `client`, and returns how many those are.
  unsigned count_against(const Address& client);

  // A position in the output, for ended_before().
  uint32_t bytes_sent() const { return bytes_sent_; }
  // FIN acknowledges all that came before it, so this shows that the peer closed without having seen what follows.
  bool ended_before(uint32_t position) const;
  // Bytes in the kernel that the peer has not acknowledged.
  size_t unacknowledged() const { return tcp::unacknowledged(fd_.get()); }
  Duration silence() const { return tcp::silence(fd_.get()); }
  // As the kernel measures it, and so only as far as the next hop that ends TCP.
  Duration round_trip() const { return tcp::round_trip(fd_.get()); }
  // Keeps the kernel's queue of unsent bytes short; on_writable() follows once it is under `bytes`.
  void limit_unsent(int bytes);

  void close();
  // Closes with RST, so that the peer cannot take it for a clean end.
  void reset();

 private:
  void on_events(uint32_t epoll_events) override;
  void on_next_turn() override;
  void on_end_of_turn() override;

  void watch();
  size_t receive(char* into);
  size_t decrypt(std::string_view records, char* into);
  void send(std::initializer_list<std::string_view> after_queued);
  void note_sent(ssize_t result, size_t wanted);
  void fail(int error);

  Handler* handler_ = nullptr;
  std::unique_ptr<TlsSession> tls_;
  Buffer held_;
  Buffer queued_;
  Descriptor fd_;
  uint32_t bytes_sent_ = 0;
  uint16_t tally_ = 0;  // of count_against()
  uint8_t error_ = 0;
  Input input_ = Input::open;
  uint8_t bulk_ = 0;  // counts down the small reads since the last large one
  bool client_ : 1 = false;
  bool readable_ : 1 = false;
  bool writable_ : 1 = false;
  bool short_read_is_inconclusive_ : 1 = false;
  bool broken_ : 1 = false;
  bool notify_writable_ : 1 = false;
  bool ending_ : 1 = false;
  bool ended_ : 1 = false;
};

}  // namespace fairlead::net
