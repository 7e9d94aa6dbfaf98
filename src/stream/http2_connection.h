#pragma once

#include <nghttp2/nghttp2.h>

#include <memory>
#include <optional>
#include <span>

#include "http/http2_fields.h"
#include "net/closing.h"
#include "stream/budget.h"
#include "stream/http2_stream.h"

namespace fairlead::stream {

// What the two sides of HTTP/2 share: an nghttp2 session on a socket, its flow control and its flood guards.
//
// nghttp2's callbacks may submit frames but never send or receive, so sending happens at the end of the turn, and
// everything that a turn produced leaves in one write.
class Http2Connection : public net::Resident, net::Socket::Handler {
 public:
  nghttp2_session* session() const { return session_.get(); }
  void send_soon() {
    if (!retired()) socket_->request_writable();
  }

 protected:
  enum class Role { server, client };

  Http2Connection(std::unique_ptr<net::Socket> socket, Role role, std::span<const nghttp2_settings_entry> settings);

  // A header block begins on a stream that we do not know.
  virtual Http2Stream* accept_stream(int32_t /*id*/) { return nullptr; }
  // A frame on stream zero.
  virtual void on_control_frame(const nghttp2_frame& frame) = 0;
  virtual void on_stream_closed(const Http2Stream& stream) = 0;
  // Runs after each read.
  virtual void on_input_used() {}
  virtual void on_closing(const Ending& ending) = 0;

  // Says GOAWAY with an error, and ends every stream and the connection.
  void abandon(const Ending& ending);
  // Says GOAWAY, and closes once the present streams are done.
  void go_away(uint32_t code = NGHTTP2_NO_ERROR);
  // The stream whose header block is partly here, or zero.
  int32_t unfinished_block() const { return block_ ? block_stream_ : 0; }
  size_t stream_count() const { return stream_count_; }

  std::unique_ptr<net::Socket> socket_;
  Budget<10'000, 100> empty_frames_;

 private:
  friend class Http2Stream;
  struct Callbacks;
  struct FreeSession {
    void operator()(nghttp2_session* session) const { nghttp2_session_del(session); }
  };

  void on_readable() final;
  void on_writable() final;
  void on_drain_deadline() final { go_away(); }
  void list_backlogs(std::vector<net::Backlog>& into) final;
  void on_frame(const nghttp2_frame& frame);
  void shut(const Ending& ending);
  Reason protocol_failure() const { return role_ == Role::server ? Reason::bad_request : Reason::bad_response; }
  // Moves frames to the socket until it is congested. Does nothing inside nghttp2.
  void send();
  bool start_next_round();
  // By how much a stream that received a whole window in `took` should grow it, or shrink it.
  int32_t grant_window(int32_t window, net::Duration took, uint64_t received);
  void note_round_trip();

  Role role_;
  std::unique_ptr<nghttp2_session, FreeSession> session_;
  net::List<Http2Stream, OfConnection> streams_;
  net::List<Http2Stream, AwaitingTurn> awaiting_turn_;
  size_t stream_count_ = 0;
  std::optional<http::BlockReader> block_;
  int32_t block_stream_ = 0;
  std::optional<Ending> failure_;
  size_t heads_this_turn_ = 0;
  int64_t window_growth_ = 0;
  net::Duration round_trip_ = net::Duration::max();
  net::Time last_small_message_;
  std::optional<net::Time> probe_sent_;
  uint8_t continuations_ = 0;
  bool near_backend_ = false;
  bool inside_nghttp2_ = false;
  bool going_away_ = false;
};

}  // namespace fairlead::stream
