// HTTP/2 requests, and gRPC calls and streams.
#include <nghttp2/nghttp2.h>

#include <unordered_map>

#include "connection.h"
#include "protocols.h"

namespace bench {
namespace {

constexpr int32_t kConnectionWindow = 1 << 30;
constexpr uint32_t kMaxStreams = 1024;
constexpr size_t kFrameHeaderSize = 9;

std::string_view as_text(const uint8_t* data, size_t size) { return {reinterpret_cast<const char*>(data), size}; }

// The text must outlive the frame.
nghttp2_nv field(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) { return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data())); };
  return {bytes(name), bytes(value), name.size(), value.size(),
          NGHTTP2_NV_FLAG_NO_COPY_NAME | NGHTTP2_NV_FLAG_NO_COPY_VALUE};
}

nghttp2_nv content_type(const Flow& flow) {
  return field("content-type", flow.grpc ? "application/grpc" : "application/octet-stream");
}

void require(int64_t result) {
  if (result < 0) fail(std::string("HTTP/2: ") + nghttp2_strerror(static_cast<int>(result)));
}

// What the two sides share. `Side` has the `on_` functions and `transfer_of`; `Stream` is its state for a stream.
template <class Side, class Stream>
class Http2 : public Connection {
  friend Side;

  Http2(Loop& loop, int fd, SSL* tls, const Workload& workload) : Connection(loop, fd, tls), workload_(workload) {
    static nghttp2_session_callbacks* const callbacks = make_callbacks();
    nghttp2_option* option = nullptr;
    require(nghttp2_option_new(&option));
    nghttp2_option_set_no_closed_streams(option, 1);
    require(Side::kNewSession(&session_, callbacks, this, option));
    nghttp2_option_del(option);
    const std::array<nghttp2_settings_entry, 3> settings{
        {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
         {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMaxStreams},
         {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, static_cast<uint32_t>(workload.window)}}};
    require(nghttp2_submit_settings(session_, 0, settings.data(), settings.size()));
    require(nghttp2_session_set_local_window_size(session_, 0, 0, kConnectionWindow));
    // Keep little unsent in the kernel, where a small message cannot overtake bulk.
    set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, kQuantum / 2);
  }
  ~Http2() override { nghttp2_session_del(session_); }

  static constexpr nghttp2_data_provider body() { return {{}, read_body}; }

  static Side& side(void* self) { return static_cast<Side&>(*static_cast<Http2*>(self)); }

  static ssize_t read_body(nghttp2_session*, int32_t id, uint8_t*, size_t limit, uint32_t* flags, nghttp2_data_source*,
                           void* self) {
    Stream& stream = side(self).streams_.at(id);
    const uint64_t owed = stream.transfer().owed();
    if (owed == 0) return NGHTTP2_ERR_DEFERRED;
    *flags = NGHTTP2_DATA_FLAG_NO_COPY;
    if (owed <= limit && !stream.flow().stream) *flags |= side(self).end_body(id, stream);
    return static_cast<ssize_t>(std::min<uint64_t>(owed, limit));
  }

  static nghttp2_session_callbacks* make_callbacks() {
    nghttp2_session_callbacks* callbacks = nullptr;
    require(nghttp2_session_callbacks_new(&callbacks));
    nghttp2_session_callbacks_set_send_data_callback(
        callbacks, [](nghttp2_session*, nghttp2_frame* frame, const uint8_t* header, size_t size, nghttp2_data_source*,
                      void* self) {
          Stream& stream = side(self).streams_.at(frame->hd.stream_id);
          side(self).queue(as_text(header, kFrameHeaderSize));
          side(self).queue(stream.transfer().next(size));
          stream.on_sent(size);
          return side(self).is_full() ? int{NGHTTP2_ERR_PAUSE} : 0;
        });
    nghttp2_session_callbacks_set_on_header_callback(
        callbacks, [](nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name, size_t name_size,
                      const uint8_t* value, size_t value_size, uint8_t, void* self) {
          side(self).on_field(frame->hd.stream_id, as_text(name, name_size), as_text(value, value_size));
          return 0;
        });
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
        callbacks, [](nghttp2_session*, uint8_t, int32_t id, const uint8_t* data, size_t size, void* self) {
          side(self).on_data(id, as_text(data, size));
          return 0;
        });
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks,
                                                         [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
                                                           side(self).on_frame(*frame);
                                                           return 0;
                                                         });
    nghttp2_session_callbacks_set_on_stream_close_callback(
        callbacks, [](nghttp2_session*, int32_t id, uint32_t error, void* self) {
          if (auto entry = side(self).streams_.extract(id)) side(self).on_close(entry.mapped(), error);
          return 0;
        });
    return callbacks;
  }

  bool is_full() const { return queued() >= kQuantum; }

  void receive(std::string_view bytes) final {
    require(nghttp2_session_mem_recv(session_, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()));
  }

  bool produce() final {
    while (!is_full()) {
      const uint8_t* data = nullptr;
      const ssize_t size = nghttp2_session_mem_send(session_, &data);
      require(size);
      if (size == 0) break;
      queue(as_text(data, static_cast<size_t>(size)));
    }
    return is_full();
  }

  const Workload& workload_;
  nghttp2_session* session_ = nullptr;
  std::unordered_map<int32_t, Stream> streams_;
};

struct ClientStream {
  const Flow& flow() const { return caller->flow; }
  Transfer& transfer() const { return caller->transfer; }
  void on_sent(size_t size) const { caller->on_sent(size); }

  Caller* caller;
  bool has_grpc_status = false;
};

class Client final : public Http2<Client, ClientStream>, public Channel {
 public:
  Client(Loop& loop, int fd, SSL* tls, const Workload& workload) : Http2(loop, fd, tls, workload) {}
  static constexpr auto kNewSession = nghttp2_session_client_new2;

  void send(Caller& caller) override {
    if (caller.flow.stream && caller.stream_id != 0) {
      nghttp2_session_resume_data(session_, caller.stream_id);
    } else {
      submit(caller);
    }
    flush();
  }

  static uint32_t end_body(int32_t, ClientStream&) { return NGHTTP2_DATA_FLAG_EOF; }

  void on_field(int32_t id, std::string_view name, std::string_view value) {
    const bool is_grpc_status = name == "grpc-status";
    if ((name == ":status" && value != "200") || (is_grpc_status && value != "0")) {
      fail("the reply had " + std::string(name) + " " + std::string(value));
    }
    if (is_grpc_status) streams_.at(id).has_grpc_status = true;
  }

  void on_data(int32_t id, std::string_view bytes) { streams_.at(id).caller->on_data(bytes); }

  static void on_frame(const nghttp2_frame& frame) {
    if (frame.hd.type == NGHTTP2_GOAWAY) fail(std::string("GOAWAY ") + nghttp2_http2_strerror(frame.goaway.error_code));
  }

  static void on_close(const ClientStream& stream, uint32_t error) {
    if (error != NGHTTP2_NO_ERROR) fail(std::string("stream reset: ") + nghttp2_http2_strerror(error));
    if (stream.flow().grpc && !stream.has_grpc_status) fail("the reply had no grpc-status");
    stream.caller->on_response_end();
  }

 private:
  void submit(Caller& caller) {
    const Flow& flow = caller.flow;
    const std::array fields{field(":method", flow.method()),
                            field(":scheme", tls() != nullptr ? "https" : "http"),
                            field(":authority", workload_.script.hosts.front()),
                            field(":path", flow.path),
                            field("user-agent", "bench"),
                            flow.up > 0 ? content_type(flow) : field("accept", "*/*"),
                            flow.grpc ? field("te", "trailers") : field("content-length", length_)};
    const nghttp2_data_provider provider = body();
    const bool has_body = flow.up > 0;
    caller.stream_id = nghttp2_submit_request(session_, nullptr, fields.data(), fields.size() - (has_body ? 0 : 1),
                                              has_body ? &provider : nullptr, nullptr);
    require(caller.stream_id);
    streams_.emplace(caller.stream_id, ClientStream{&caller});
  }

  void on_lost(const std::string& reason) override { fail("connection lost: " + reason); }

  const std::string length_ = std::to_string(workload_.main.up);
};

struct BackendStream {
  const Flow& flow() const { return *answer.flow; }
  Transfer& transfer() { return answer.transfer; }
  void on_sent(size_t size) { answer.transfer.advance(size); }

  Answer answer;
};

class Backend final : public Http2<Backend, BackendStream> {
 public:
  Backend(Loop& loop, int fd, SSL* tls, const Workload& workload) : Http2(loop, fd, tls, workload) {}
  static constexpr auto kNewSession = nghttp2_session_server_new2;

  uint32_t end_body(int32_t id, const BackendStream& stream) {
    if (!stream.flow().grpc) return NGHTTP2_DATA_FLAG_EOF;
    const nghttp2_nv status = field("grpc-status", "0");
    require(nghttp2_submit_trailer(session_, id, &status, 1));
    return NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
  }

  void on_field(int32_t id, std::string_view name, std::string_view value) {
    if (name == ":path") streams_.emplace(id, BackendStream{Answer(workload_, value)});
  }

  void on_data(int32_t id, std::string_view bytes) {
    BackendStream& stream = streams_.at(id);
    stream.answer.on_data(bytes);
    if (stream.transfer().owed() > 0) nghttp2_session_resume_data(session_, id);
  }

  void on_frame(const nghttp2_frame& frame) {
    if (frame.hd.type != NGHTTP2_HEADERS && frame.hd.type != NGHTTP2_DATA) return;
    BackendStream& stream = streams_.at(frame.hd.stream_id);
    if (stream.flow().stream) {
      if (frame.hd.type != NGHTTP2_HEADERS) return;
    } else {
      if ((frame.hd.flags & NGHTTP2_FLAG_END_STREAM) == 0) return;
      stream.answer.on_request_end();
    }
    const std::array fields{field(":status", "200"), content_type(stream.flow())};
    const nghttp2_data_provider provider = body();
    require(nghttp2_submit_response(session_, frame.hd.stream_id, fields.data(), fields.size(), &provider));
  }

  // The client sees and reports any stream that ends badly.
  static void on_close(const BackendStream&, uint32_t) {}
};

}  // namespace

Channel& add_http2_client(Loop& loop, int fd, SSL* tls, const Workload& workload) {
  return loop.add<Client>(fd, tls, workload);
}

void add_http2_backend(Loop& loop, int fd, SSL* tls, const Workload& workload) { loop.add<Backend>(fd, tls, workload); }

}  // namespace bench
