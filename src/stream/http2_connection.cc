#include "stream/http2_connection.h"

#include <format>
#include <vector>

#include "net/backlog.h"

namespace fairlead::stream {
namespace {

// Connection credit is returned on receipt, so that a stalled stream holds up no other. Stream windows bound memory.
constexpr int32_t kConnectionWindow = 1 << 30;
constexpr int32_t kMaxStreamWindow = 32 << 20;
constexpr int64_t kMaxWindowGrowth = 64 << 20;  // of all of a connection's streams together
constexpr int32_t kBulkWindow = 2 << 20;
constexpr int32_t kSharingWindow = 128 << 10;
constexpr uint64_t kProvenBulk = 32 << 20;
constexpr size_t kSmallMessage = 1024;
constexpr auto kKeystrokePause = std::chrono::seconds(1);
constexpr auto kShortRoundTrip = std::chrono::milliseconds(2);
constexpr size_t kHeadsPerTurn = 512;
constexpr uint8_t kMostContinuations = 8;
constexpr size_t kFrameHeaderSize = 9;
constexpr size_t kInputSlice = 32 * 1024;
constexpr size_t kMaxQueuedFrames = 16 * 1024;
// What the kernel holds unsent is ahead of every keystroke on the connection.
constexpr int kMaxUnsent = 256 * 1024;

std::string_view text_of(const uint8_t* bytes, size_t size) { return {reinterpret_cast<const char*>(bytes), size}; }

}  // namespace

struct Http2Connection::Callbacks {
  static Http2Connection& self(void* data) { return *static_cast<Http2Connection*>(data); }
  static Http2Stream* stream(nghttp2_session* session, int32_t id) {
    return static_cast<Http2Stream*>(nghttp2_session_get_stream_user_data(session, id));
  }

  static int on_begin_frame(nghttp2_session*, const nghttp2_frame_hd* header, void* data) {
    Http2Connection& connection = self(data);
    if (header->type == NGHTTP2_HEADERS) ++connection.heads_this_turn_;
    if (header->type != NGHTTP2_CONTINUATION) {
      connection.block_.reset();
      connection.continuations_ = 0;
    } else if (++connection.continuations_ > kMostContinuations) {
      connection.failure_ = {connection.protocol_failure(), "too many CONTINUATION frames"};
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
    // Every frame is paid for; those that turn out to carry something earn more back.
    if (connection.empty_frames_.spend()) return 0;
    connection.failure_ = {Reason::flood, "too many HTTP/2 frames that carry nothing"};
    return NGHTTP2_ERR_CALLBACK_FAILURE;
  }

  static int on_begin_headers(nghttp2_session* session, const nghttp2_frame* frame, void* data) {
    Http2Connection& connection = self(data);
    if (frame->hd.type != NGHTTP2_HEADERS) return 0;
    Http2Stream* target = stream(session, frame->hd.stream_id);
    if (!target) target = connection.accept_stream(frame->hd.stream_id);
    if (!target) return 0;
    connection.block_.emplace(target->expected_part());
    connection.block_stream_ = frame->hd.stream_id;
    return 0;
  }

  static int on_header(nghttp2_session*, const nghttp2_frame*, const uint8_t* name, size_t name_size,
                       const uint8_t* value, size_t value_size, uint8_t, void* data) {
    if (auto& block = self(data).block_) block->add(text_of(name, name_size), text_of(value, value_size));
    return 0;
  }

  static int on_data(nghttp2_session* session, uint8_t, int32_t id, const uint8_t* bytes, size_t size, void* data) {
    nghttp2_session_consume_connection(session, size);
    self(data).empty_frames_.earn(4);
    if (Http2Stream* target = stream(session, id)) target->receive_data(text_of(bytes, size));
    return 0;
  }

  static int on_frame(nghttp2_session*, const nghttp2_frame* frame, void* data) {
    self(data).on_frame(*frame);
    return 0;
  }

  static int on_frame_sent(nghttp2_session* session, const nghttp2_frame* frame, void* data) {
    Http2Connection& connection = self(data);
    const uint8_t type = frame->hd.type;
    if (type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR && !connection.going_away_ &&
        !connection.failure_) {
      connection.failure_ = {connection.protocol_failure(),
                             std::format("HTTP/2 {} {}", nghttp2_http2_strerror(frame->goaway.error_code),
                                         text_of(frame->goaway.opaque_data, frame->goaway.opaque_data_len))};
    }
    if (type != NGHTTP2_HEADERS && type != NGHTTP2_DATA) return 0;
    connection.empty_frames_.earn(4 + static_cast<int>(frame->hd.length / 256));  // window updates come back for it
    if (Http2Stream* source = stream(session, frame->hd.stream_id)) {
      source->on_frame_sent((frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0);
    }
    return 0;
  }

  static int on_stream_close(nghttp2_session* session, int32_t id, uint32_t code, void* data) {
    Http2Stream* closed = stream(session, id);
    if (!closed) return 0;
    if (self(data).block_stream_ == id) self(data).block_.reset();
    closed->finish(closed->explain_close(code));
    self(data).on_stream_closed(*closed);
    return 0;
  }

  static int send_data(nghttp2_session*, nghttp2_frame*, const uint8_t* header, size_t size,
                       nghttp2_data_source* source, void* data) {
    net::Socket& socket = *self(data).socket_;
    static_cast<Http2Stream*>(source->ptr)->emit_data(socket, text_of(header, kFrameHeaderSize), size);
    return socket.congested() ? NGHTTP2_ERR_PAUSE : 0;
  }

  static const nghttp2_session_callbacks* table() {
    static const nghttp2_session_callbacks* const instance = [] {
      nghttp2_session_callbacks* made = nullptr;
      if (nghttp2_session_callbacks_new(&made) != 0) throw std::bad_alloc();
      nghttp2_session_callbacks_set_on_begin_frame_callback(made, on_begin_frame);
      nghttp2_session_callbacks_set_on_begin_headers_callback(made, on_begin_headers);
      nghttp2_session_callbacks_set_on_header_callback(made, on_header);
      nghttp2_session_callbacks_set_on_data_chunk_recv_callback(made, on_data);
      nghttp2_session_callbacks_set_on_frame_recv_callback(made, on_frame);
      nghttp2_session_callbacks_set_on_frame_send_callback(made, on_frame_sent);
      nghttp2_session_callbacks_set_on_stream_close_callback(made, on_stream_close);
      nghttp2_session_callbacks_set_send_data_callback(made, send_data);
      nghttp2_session_callbacks_set_unpack_extension_callback(
          made, [](nghttp2_session*, void**, const nghttp2_frame_hd*, void*) -> int { return NGHTTP2_ERR_CANCEL; });
      return made;
    }();
    return instance;
  }

  static const nghttp2_option* options() {
    static const nghttp2_option* const instance = [] {
      nghttp2_option* made = nullptr;
      if (nghttp2_option_new(&made) != 0) throw std::bad_alloc();
      nghttp2_option_set_no_auto_window_update(made, 1);
      nghttp2_option_set_no_http_messaging(made, 1);  // http::Validator judges every version alike
      nghttp2_option_set_no_closed_streams(made, 1);
      // Frames of unknown types are ignored, but must be seen to be paid for.
      for (int type = NGHTTP2_CONTINUATION + 1; type <= UINT8_MAX; ++type) {
        nghttp2_option_set_user_recv_extension_type(made, static_cast<uint8_t>(type));
      }
      nghttp2_option_set_max_send_header_block_length(made, 4 * http::kMaxHeadBytes);
      // Older nghttp2 counts each read that brings part of a frame's header. Its limit stays for heads that it skips.
      nghttp2_option_set_max_continuations(made, (kMostContinuations + 1) * kFrameHeaderSize);
      // The default also punishes clients that cancel many real streams; the server side has a fairer budget.
      nghttp2_option_set_stream_reset_rate_limit(made, 1'000'000, 100'000);
      return made;
    }();
    return instance;
  }
};

Http2Connection::Http2Connection(std::unique_ptr<net::Socket> socket, Role role,
                                 std::span<const nghttp2_settings_entry> settings)
    : socket_(std::move(socket)), role_(role), probe_sent_(net::Loop::current().now()) {
  nghttp2_session* made = nullptr;
  const auto make = role == Role::server ? nghttp2_session_server_new2 : nghttp2_session_client_new2;
  if (make(&made, Callbacks::table(), this, Callbacks::options()) != 0) throw std::bad_alloc();
  session_.reset(made);

  std::vector<nghttp2_settings_entry> all(settings.begin(), settings.end());
  all.push_back({NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, Http2Stream::kInitialWindow});
  all.push_back({NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1});
  nghttp2_submit_settings(made, NGHTTP2_FLAG_NONE, all.data(), all.size());
  nghttp2_session_set_local_window_size(made, NGHTTP2_FLAG_NONE, 0, kConnectionWindow);

  // A backend's round trip is measured once, and a busy moment would make a near one seem far.
  near_backend_ = role == Role::client && socket_->round_trip() < kShortRoundTrip;
  socket_->set_handler(*this);
  socket_->limit_unsent(kMaxUnsent);
  socket_->wake();
}

void Http2Connection::on_readable() {
  std::string_view input = socket_->read();
  heads_this_turn_ = 0;
  inside_nghttp2_ = true;
  ssize_t result = 0;
  while (!input.empty() && result >= 0 && heads_this_turn_ < kHeadsPerTurn) {
    const std::string_view slice = input.substr(0, kInputSlice);
    input.remove_prefix(slice.size());
    result = nghttp2_session_mem_recv(session(), reinterpret_cast<const uint8_t*>(slice.data()), slice.size());
  }
  inside_nghttp2_ = false;
  socket_->keep(input);

  if (result == NGHTTP2_ERR_FLOODED || nghttp2_session_get_outbound_queue_size(session()) > kMaxQueuedFrames) {
    failure_ = {Reason::flood, "the peer asks for HTTP/2 replies and does not read them"};
    result = NGHTTP2_ERR_FLOODED;
  }
  if (result < 0) {
    return abandon(failure_.value_or(Ending{protocol_failure(), nghttp2_strerror(static_cast<int>(result))}));
  }
  if (input.empty() && socket_->input() != net::Socket::Input::open) {
    if (role_ == Role::server) send();  // a request that has not left can still go elsewhere
    return shut(failure_.value_or(Ending{Reason::connection_lost, socket_->error_text(), Retry::if_idempotent}));
  }
  if (!input.empty()) socket_->wake();
  send_soon();
  on_input_used();
}

void Http2Connection::on_frame(const nghttp2_frame& frame) {
  if (frame.hd.stream_id == 0) {
    if (frame.hd.flags & NGHTTP2_FLAG_ACK) note_round_trip();
    return on_control_frame(frame);
  }
  Http2Stream* stream = Callbacks::stream(session(), frame.hd.stream_id);
  if (!stream) return;
  const bool ends = (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
  if (frame.hd.type == NGHTTP2_HEADERS && block_) {
    empty_frames_.earn(2);
    stream->receive_block(*block_, ends);
    block_.reset();
  } else if (frame.hd.type == NGHTTP2_DATA && ends) {
    stream->receive_end(nullptr);
  } else if (frame.hd.type == NGHTTP2_DATA) {
    // One small frame may be only the tail of a large message.
    stream->small_frames_ = frame.hd.length < kSmallMessage ? stream->small_frames_ + 1 : 0;
    if (stream->small_frames_ > 3) last_small_message_ = net::Loop::current().now();
  }
}

void Http2Connection::on_writable() {
  send();
  if (!nghttp2_session_want_read(session()) && !nghttp2_session_want_write(session())) {
    shut(failure_.value_or(Ending{Reason::connection_lost, "the HTTP/2 connection ended", Retry::if_idempotent}));
  }
}

void Http2Connection::send() {
  if (retired() || std::exchange(inside_nghttp2_, true)) return;
  while (!socket_->congested()) {
    const uint8_t* bytes = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session(), &bytes);
    if (size > 0) {
      socket_->write({text_of(bytes, static_cast<size_t>(size))});
    } else if (size < 0 || socket_->congested() || !start_next_round()) {
      break;
    }
  }
  inside_nghttp2_ = false;
}

// nghttp2 serves the oldest stream until it has nothing left, so one that has had its share steps aside until the
// others have had theirs.
bool Http2Connection::start_next_round() {
  if (awaiting_turn_.empty() || nghttp2_session_get_remote_window_size(session()) <= 0) return false;
  awaiting_turn_.clear_and_dispose([](Http2Stream* stream) { stream->resume_output(); });
  return true;
}

void Http2Connection::list_backlogs(std::vector<net::Backlog>& into) {
  std::optional<net::Address> reader;
  for (Http2Stream& stream : streams_) {
    if (stream.queued_.empty()) continue;
    if (!reader) reader = socket_->peer_address();
    into.push_back({stream.queued_.footprint(), *reader, [&stream] { stream.drop_backlog(); }});
  }
  if (!reader) socket_->list_backlog(into);  // only as the last resort, since its quiet streams would go too
}

void Http2Connection::note_round_trip() {
  if (probe_sent_) round_trip_ = std::min(round_trip_, net::Loop::current().now() - *probe_sent_);
  probe_sent_.reset();
}

// Credit goes back half a window at a time, so a stream that the window holds back receives one in at most two
// round trips. On a short link a larger window only saves system calls, so it waits for proof that somebody is
// reading: more than the kernel's buffers could have absorbed.
int32_t Http2Connection::grant_window(int32_t window, net::Duration took, uint64_t received) {
  if (round_trip_ == net::Duration::max() || net::memory_is_tight()) return 0;
  if (near_backend_ && received < kProvenBulk) return 0;
  int32_t most = kMaxStreamWindow;
  if (round_trip_ < kShortRoundTrip) {
    // What a window lets pile up is ahead of every keystroke on the connection.
    const bool beside_keystrokes = net::Loop::current().now() - last_small_message_ < kKeystrokePause;
    most = received < kProvenBulk ? window : beside_keystrokes ? kSharingWindow : kBulkWindow;
  }
  const bool held_back = took <= 3 * std::max<net::Duration>(round_trip_, kShortRoundTrip);
  const auto growth = static_cast<int32_t>(
      std::min<int64_t>({held_back ? window : 0, most - window, kMaxWindowGrowth - window_growth_}));
  window_growth_ += growth;
  // The first measurement may have caught the peer starting up. Backends are not pinged: gRPC servers
  // close connections over it.
  if (growth > 0 && !probe_sent_ && role_ == Role::server) {
    nghttp2_submit_ping(session(), NGHTTP2_FLAG_NONE, nullptr);
    probe_sent_ = net::Loop::current().now();
  }
  return growth;
}

void Http2Connection::go_away(uint32_t code) {
  if (retired() || std::exchange(going_away_, true)) return;
  nghttp2_submit_goaway(session(), NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(session()), code, nullptr,
                        0);
  send_soon();
}

void Http2Connection::abandon(const Ending& ending) {
  failure_ = ending;
  const uint32_t code = ending.reason == Reason::flood ? NGHTTP2_ENHANCE_YOUR_CALM : NGHTTP2_PROTOCOL_ERROR;
  nghttp2_session_terminate_session(session(), code);
  send();
  shut(ending);
}

void Http2Connection::shut(const Ending& ending) {
  if (retired()) return;
  retire();
  on_closing(ending);
  while (!streams_.empty()) streams_.front().finish(ending);
  // What has not left for a backend that closed may have been tried elsewhere by now.
  if (role_ == Role::client && socket_->input() != net::Socket::Input::open) socket_->reset();
  const bool stuck = socket_->congested() && failure_;
  net::close_socket(std::move(socket_), stuck ? net::Farewell::abort : net::Farewell::lingering);
}

}  // namespace fairlead::stream
