#pragma once

#include <nghttp2/nghttp2.h>

#include <memory>
#include <optional>

#include "http/http2_fields.h"
#include "stream/stream.h"

namespace fairlead::stream {

class Http2Connection;
struct OfConnection;
struct AwaitingTurn;

// What the two sides of an HTTP/2 stream share: data, trailers and flow control in both directions.
class Http2Stream : public net::Resident,
                    public Stream,
                    public net::Link<OfConnection>,
                    public net::Link<AwaitingTurn> {
 public:
  static constexpr int32_t kInitialWindow = net::Socket::kReadSize;

  void write_data(std::string_view data) override;
  void write_end(http::Head* trailers) override;
  bool congested() const final;
  void on_resume() final;

  bool head_sent() const { return head_sent_; }

 protected:
  explicit Http2Stream(Http2Connection& connection);

  virtual http::Validator::Part expected_part() const = 0;
  virtual void receive_head(http::Head& head, bool ends_stream) = 0;
  virtual void receive_data(std::string_view data);
  virtual void receive_end(http::Head* trailers);
  // `head` is null unless the fault is in it.
  virtual void on_malformed(const http::Fault& fault, const http::Head* head) = 0;
  // The stream is over, by our doing or the peer's. The default passes that on.
  virtual void on_finished(const Ending& ending) { close(ending); }

  // For the call that submits a head: how nghttp2 gets the body, or null if there is none.
  const nghttp2_data_provider* begin_output(bool last);
  void reset_now(uint32_t code);
  // A reset overtakes whatever is queued, so this one waits until that has been sent.
  void reset_after_output(uint32_t code);
  // The code that tells the other side of `ending`.
  static uint32_t reset_code_for(const Ending& ending, uint32_t otherwise);
  // Gives `data` to the peer, against credit that is returned when the peer has room.
  void pass_data(std::string_view data);

  Http2Connection& connection_;
  int32_t id_ = 0;
  std::optional<uint64_t> input_left_;  // by Content-Length
  bool input_ended_ = false;
  bool output_begun_ = false;
  bool output_ended_ = false;

 private:
  friend class Http2Connection;

  void receive_block(http::BlockReader& block, bool ends_stream);
  void tune_window(size_t received);
  ssize_t offer_data(size_t most, uint32_t& flags);
  void emit_data(net::Socket& socket, std::string_view frame_header, size_t size);
  void resume_output();
  void on_frame_sent(bool ends_stream);
  void reset_if_due();
  void drop_backlog();
  Ending explain_close(uint32_t code) const;
  void finish(const Ending& ending);

  net::Buffer queued_;
  std::string_view borrowed_;  // the writer's own bytes, while write_data() tries to send them without a copy
  std::optional<http::Head> trailers_;
  std::optional<uint32_t> pending_reset_;
  size_t sent_this_round_ = 0;
  size_t owed_credit_ = 0;
  uint64_t received_ = 0;
  uint64_t received_at_mark_ = 0;
  net::Time mark_ = net::Loop::current().now();
  uint32_t small_frames_ = 0;  // in a row
  int32_t window_ = kInitialWindow;
  bool deferred_ = false;
  bool head_sent_ = false;
  bool end_sent_ = false;
  bool reset_ = false;
  bool dropped_ = false;  // bytes are missing, so the end must never be sent
};

}  // namespace fairlead::stream
