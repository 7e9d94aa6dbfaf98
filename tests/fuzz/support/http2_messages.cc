#include <nghttp2/nghttp2.h>

#include <map>
#include <set>
#include <utility>

#include "net/number.h"
#include "support/messages.h"
#include "support/target.h"

namespace fairlead::fuzz {
namespace {

constexpr size_t kFrameHeader = 9;
constexpr std::string_view kEmptySettings{"\0\0\0\4\0\0\0\0\0", kFrameHeader};

struct MessageFrames {
  std::string bytes;
  std::set<int32_t> streams;
};

// The others answer a fuzzed peer, and would make no sense to the session here.
MessageFrames message_frames_in(std::string_view bytes) {
  MessageFrames found;
  while (bytes.size() >= kFrameHeader) {
    const std::string_view whole = bytes.substr(0, kFrameHeader + from_big_endian(bytes.substr(0, 3)));
    bytes.remove_prefix(whole.size());
    if (whole[3] != NGHTTP2_HEADERS && whole[3] != NGHTTP2_CONTINUATION && whole[3] != NGHTTP2_DATA) continue;
    found.bytes += whole;
    found.streams.insert(static_cast<int32_t>(from_big_endian(whole.substr(5, 4))));
  }
  return found;
}

class Nghttp2Reader {
 public:
  enum class Checks { off, on };

  Nghttp2Reader(decltype(nghttp2_session_client_new2) make, Checks checks) {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_reply);
    nghttp2_session_callbacks_set_error_callback2(callbacks, on_error);
    nghttp2_option* options = nullptr;
    nghttp2_option_new(&options);
    nghttp2_option_set_no_http_messaging(options, checks == Checks::off);
    nghttp2_option_set_no_recv_client_magic(options, 1);
    make(&session_, callbacks, this, options);
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    feed(kEmptySettings);
  }
  Nghttp2Reader(const Nghttp2Reader&) = delete;
  ~Nghttp2Reader() { nghttp2_session_del(session_); }

  void ask(int32_t stream, std::string_view method) {
    const auto field = [](std::string_view name, std::string_view value) {
      const auto bytes = [](std::string_view text) {
        return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
      };
      return nghttp2_nv{bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
    };
    const nghttp2_nv only = field(":method", method);
    nghttp2_session_set_next_stream_id(session_, stream);
    nghttp2_submit_request(session_, nullptr, &only, 1, nullptr, nullptr);
    feed({});
  }

  // In slices, so that it gives itself credit in time.
  Transcript read(std::string_view frames) {
    constexpr size_t kSlice = 8192;
    for (size_t at = 0; at < frames.size(); at += kSlice) feed(frames.substr(at, kSlice));
    return std::move(transcript_);
  }

 private:
  static Nghttp2Reader& self(void* data) { return *static_cast<Nghttp2Reader*>(data); }
  static std::string text_of(const uint8_t* bytes, size_t size) { return {reinterpret_cast<const char*>(bytes), size}; }

  void feed(std::string_view bytes) {
    const auto used = nghttp2_session_mem_recv(session_, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    if (used < 0) transcript_.error += nghttp2_strerror(static_cast<int>(used));
    for (const uint8_t* ignored = nullptr; nghttp2_session_mem_send(session_, &ignored) > 0;) continue;
  }

  static int on_header(nghttp2_session*, const nghttp2_frame*, const uint8_t* name, size_t name_size,
                       const uint8_t* value, size_t value_size, uint8_t, void* data) {
    self(data).block_.emplace_back(text_of(name, name_size), text_of(value, value_size));
    return 0;
  }

  static int on_data(nghttp2_session*, uint8_t, int32_t stream, const uint8_t* bytes, size_t size, void* data) {
    if (Message* message = self(data).open_on(stream)) message->body += text_of(bytes, size);
    return 0;
  }

  static int on_frame(nghttp2_session*, const nghttp2_frame* frame, void* data) {
    if (frame->hd.type == NGHTTP2_HEADERS) self(data).take_block(frame->hd.stream_id);
    Message* message = self(data).open_on(frame->hd.stream_id);
    if (message && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM)) message->complete = true;
    return 0;
  }

  static int on_reply(nghttp2_session*, const nghttp2_frame* frame, void* data) {
    if (frame->hd.type == NGHTTP2_RST_STREAM) self(data).transcript_.error += "nghttp2 reset a stream. ";
    if (frame->hd.type == NGHTTP2_GOAWAY) self(data).transcript_.error += "nghttp2 ended the connection. ";
    return 0;
  }

  static int on_error(nghttp2_session*, int, const char* text, size_t size, void* data) {
    self(data).transcript_.error.append(text, size).append(". ");
    return 0;
  }

  Message* open_on(int32_t stream) {
    const auto found = positions_.find(stream);
    return found == positions_.end() ? nullptr : &transcript_.messages[found->second];
  }

  void take_block(int32_t stream) {
    Fields block = std::exchange(block_, {});
    if (Message* open = open_on(stream)) {
      open->trailers = std::move(block);
      return;
    }
    Message& message = transcript_.messages.emplace_back();
    message.fields = std::move(block);
    message.method = message.field(":method");
    message.target = message.field(":path");
    message.authority = message.field(":authority");
    message.status = net::parse_number<int>(message.field(":status")).value_or(0);
    message.stream = stream;
    message.carries_trailers = true;
    message.complete = message.is_interim();
    std::erase_if(message.fields, [](const auto& field) { return field.first.starts_with(':'); });
    if (!message.is_interim()) positions_[stream] = transcript_.messages.size() - 1;
  }

  nghttp2_session* session_ = nullptr;
  Transcript transcript_;
  Fields block_;
  std::map<int32_t, size_t> positions_;
};

}  // namespace

bool starts_http2(std::string_view client_bytes) { return client_bytes.starts_with("PRI * HTTP/2"); }

Transcript read_http2_requests(std::string_view bytes) {
  bytes.remove_prefix(std::min<size_t>(bytes.size(), NGHTTP2_CLIENT_MAGIC_LEN));
  return Nghttp2Reader(nghttp2_session_server_new2, Nghttp2Reader::Checks::on).read(message_frames_in(bytes).bytes);
}

// The checks depend on each request's method, which only a first reading can lead to.
Transcript read_http2_responses(std::string_view bytes, const std::function<bool(const Message&)>& answers_head) {
  const MessageFrames frames = message_frames_in(bytes);
  std::set<int32_t> heads;
  const auto read = [&](Nghttp2Reader::Checks checks) {
    Nghttp2Reader reader(nghttp2_session_client_new2, checks);
    for (const int32_t stream : frames.streams) reader.ask(stream, heads.contains(stream) ? "HEAD" : "GET");
    return reader.read(frames.bytes);
  };
  for (const Message& response : read(Nghttp2Reader::Checks::off).messages) {
    if (answers_head(response)) heads.insert(response.stream);
  }
  return read(Nghttp2Reader::Checks::on);
}

}  // namespace fairlead::fuzz
