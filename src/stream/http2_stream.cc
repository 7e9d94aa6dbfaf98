#include "stream/http2_stream.h"

#include <format>

#include "net/backlog.h"
#include "stream/http2_connection.h"

namespace fairlead::stream {
namespace {
constexpr size_t kCongestedAt = 32 * 1024;
constexpr size_t kWorthBorrowing = 4 * 1024;
constexpr size_t kRoundShare = 64 * 1024;
}  // namespace

Http2Stream::Http2Stream(Http2Connection& connection) : connection_(connection) {
  connection.streams_.push_back(*this);
  ++connection.stream_count_;
}

void Http2Stream::receive_block(http::BlockReader& block, bool ends_stream) {
  const bool trailers = expected_part() == http::Validator::Part::trailers;
  if (const http::Fault fault = block.finish(ends_stream)) {
    input_ended_ = ends_stream;
    return on_malformed(fault, trailers ? nullptr : &block.head());
  }
  trailers ? receive_end(&block.head()) : receive_head(block.head(), ends_stream);
}

void Http2Stream::receive_data(std::string_view data) {
  if (input_left_) {
    if (data.size() > *input_left_) return on_malformed({"the body is longer than its head says"}, nullptr);
    *input_left_ -= data.size();
  }
  pass_data(data);
}

void Http2Stream::pass_data(std::string_view data) {
  owed_credit_ += data.size();
  peer().write_data(data);
  on_resume();
}

void Http2Stream::on_resume() {
  if (owed_credit_ == 0 || retired() || peer().congested()) return;
  tune_window(owed_credit_);
  nghttp2_session_consume_stream(connection_.session(), id_, std::exchange(owed_credit_, 0));
  connection_.send_soon();
}

void Http2Stream::tune_window(size_t received) {
  received_ += received;
  if (received_ - received_at_mark_ < static_cast<uint64_t>(window_)) return;
  const net::Time now = net::Loop::current().now();
  if (const int32_t growth = connection_.grant_window(window_, now - mark_, received_)) {
    window_ += growth;
    nghttp2_session_set_local_window_size(connection_.session(), NGHTTP2_FLAG_NONE, id_, window_);
  }
  received_at_mark_ = received_;
  mark_ = now;
}

void Http2Stream::receive_end(http::Head* trailers) {
  input_ended_ = true;
  if (input_left_.value_or(0) != 0) return on_malformed({"the body is shorter than its Content-Length"}, nullptr);
  peer().write_end(trailers && !trailers->fields.empty() ? trailers : nullptr);
}

const nghttp2_data_provider* Http2Stream::begin_output(bool last) {
  thread_local nghttp2_data_provider provider{
      {}, [](nghttp2_session*, int32_t, uint8_t*, size_t most, uint32_t* flags, nghttp2_data_source* source, void*) {
        return static_cast<Http2Stream*>(source->ptr)->offer_data(most, *flags);
      }};
  provider.source.ptr = this;
  output_begun_ = true;
  output_ended_ = last;
  connection_.send_soon();
  return last ? nullptr : &provider;
}

void Http2Stream::write_data(std::string_view data) {
  if (output_ended_ || data.empty()) return;
  if (!net::Link<AwaitingTurn>::is_linked()) resume_output();
  if (queued_.empty() && data.size() >= kWorthBorrowing) {
    borrowed_ = data;
    connection_.send();
    data = std::exchange(borrowed_, {});
  }
  queued_.append(data);
}

void Http2Stream::write_end(http::Head* trailers) {
  if (std::exchange(output_ended_, true)) return;
  if (trailers) trailers_ = std::move(*trailers);
  if (!net::Link<AwaitingTurn>::is_linked()) resume_output();
}

bool Http2Stream::congested() const { return queued_.size() >= kCongestedAt; }

void Http2Stream::resume_output() {
  if (std::exchange(deferred_, false)) nghttp2_session_resume_data(connection_.session(), id_);
  connection_.send_soon();
}

ssize_t Http2Stream::offer_data(size_t most, uint32_t& flags) {
  const size_t available = borrowed_.size() + queued_.size();
  const bool had_its_share = sent_this_round_ >= kRoundShare;
  if (had_its_share) {
    sent_this_round_ = 0;
    connection_.awaiting_turn_.push_back(*this);
  }
  deferred_ = had_its_share || dropped_ || (available == 0 && !output_ended_);
  if (deferred_) return NGHTTP2_ERR_DEFERRED;

  flags |= NGHTTP2_DATA_FLAG_NO_COPY;
  if (available > most || !output_ended_) return static_cast<ssize_t>(std::min(available, most));
  flags |= NGHTTP2_DATA_FLAG_EOF;
  if (trailers_) {
    const auto fields = http::to_field_list(*trailers_);
    nghttp2_submit_trailer(connection_.session(), id_, fields.data(), fields.size());
    flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
  }
  return static_cast<ssize_t>(available);
}

void Http2Stream::emit_data(net::Socket& socket, std::string_view frame_header, size_t size) {
  if (size == 0 && trailers_) return;  // it only led up to the trailers
  sent_this_round_ += size;
  if (!borrowed_.empty()) {
    socket.write({frame_header, borrowed_.substr(0, size)});
    return borrowed_.remove_prefix(size);
  }
  const bool was_congested = congested();
  socket.write({frame_header, queued_.view().substr(0, size)});
  queued_.consume(size);
  if (was_congested && !congested()) peer().on_resume();
}

void Http2Stream::on_frame_sent(bool ends_stream) {
  head_sent_ = true;
  end_sent_ |= ends_stream;
  reset_if_due();
}

void Http2Stream::reset_after_output(uint32_t code) {
  pending_reset_ = code;
  reset_if_due();
}

void Http2Stream::reset_if_due() {
  if (!pending_reset_ || (end_sent_ && input_ended_)) return;
  if (output_ended_ ? end_sent_ : !output_begun_ || (head_sent_ && queued_.empty())) reset_now(*pending_reset_);
}

void Http2Stream::reset_now(uint32_t code) {
  if (std::exchange(reset_, true)) return;
  nghttp2_submit_rst_stream(connection_.session(), NGHTTP2_FLAG_NONE, id_, code);
  connection_.send_soon();
}

void Http2Stream::drop_backlog() {
  if (retired()) return;
  dropped_ = true;
  queued_.clear();
  reset_now(NGHTTP2_ENHANCE_YOUR_CALM);
  close({Reason::connection_lost, net::Backlog::kDropped});
}

uint32_t Http2Stream::reset_code_for(const Ending& ending, uint32_t otherwise) {
  // These two would tell the other side that the message was whole, or that it is safe to send again.
  const bool misleading = ending.http2_code == NGHTTP2_NO_ERROR || ending.http2_code == NGHTTP2_REFUSED_STREAM;
  return misleading ? otherwise : ending.http2_code;
}

Ending Http2Stream::explain_close(uint32_t code) const {
  if (code == NGHTTP2_NO_ERROR && input_ended_ &&
      (output_ended_ || connection_.role_ == Http2Connection::Role::client)) {
    return {};
  }
  return {Reason::cancelled, std::format("HTTP/2 stream reset with {}", nghttp2_http2_strerror(code)),
          code == NGHTTP2_REFUSED_STREAM ? Retry::unprocessed : Retry::never, code};
}

void Http2Stream::finish(const Ending& ending) {
  net::Link<OfConnection>::unlink();
  net::Link<AwaitingTurn>::unlink();
  --connection_.stream_count_;
  connection_.window_growth_ -= window_ - kInitialWindow;
  retire();
  on_finished(ending);
}

}  // namespace fairlead::stream
