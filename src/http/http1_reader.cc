// The only file that includes Beast. It splits lines and chunks; what they mean is the Validator's to decide.
#include "http/http1_reader.h"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <cstring>

#include "net/ascii.h"

namespace fairlead::http {

using Part = Validator::Part;

namespace {

namespace beast = boost::beast::http;
using ErrorCode = boost::beast::error_code;
using BeastText = boost::beast::string_view;

Fault explain(const ErrorCode& error) {
  if (error == beast::error::bad_content_length) return {"Content-Length is invalid or comes with Transfer-Encoding"};
  if (error == beast::error::multiple_content_length) return {"there is more than one Content-Length"};
  if (error == beast::error::bad_transfer_encoding) return {"Transfer-Encoding is repeated or comes with a length"};
  if (error == beast::error::bad_method || error == beast::error::bad_target || error == beast::error::bad_version ||
      error == beast::error::bad_status || error == beast::error::bad_reason) {
    return {"the first line is not HTTP/1.0 or HTTP/1.1"};
  }
  if (error == beast::error::bad_chunk || error == beast::error::bad_chunk_extension) return {"a chunk is malformed"};
  return {"a line has a stray byte or does not end in CRLF"};
}

// Passes Beast's events to a Validator.
template <bool IsRequest>
class Events : public beast::basic_parser<IsRequest> {
 public:
  Events(Head& head, Part part) : head_(head), validator_(head, part) {
    this->header_limit(kMaxHeadBytes + 1);
    this->body_limit(boost::none);
  }

  // Returns how many bytes were used. `text` must outlive the head, unless the fields are trailers.
  size_t parse(std::string_view text, ErrorCode& error) {
    text_ = text;
    return this->put(boost::asio::const_buffer(text.data(), text.size()), error);
  }
  Fault fault(const ErrorCode& error) const { return fault_ ? fault_ : explain(error); }
  Fault finish() { return validator_.finish(); }

 protected:
  void on_field_impl(beast::field, BeastText name, BeastText value, ErrorCode& error) override {
    judge(name, value, name, value, error);
  }

  void judge(std::string_view name_in_text, std::string_view value_in_text, std::string_view name,
             std::string_view value, ErrorCode& error) {
    fault_ = is_folded(name_in_text, value_in_text) ? Fault{"a field is folded over several lines"}
                                                    : validator_.add_field(name, value);
    if (fault_) error = beast::error::bad_field;
  }

  Head& head_;

 private:
  // Beast joins folded lines without saying so.
  bool is_folded(std::string_view name, std::string_view value) const {
    const char* const end = text_.data() + text_.size();
    const char* at = name.data() + name.size() + 1;
    while (*at == ' ' || *at == '\t') ++at;
    if (at == value.data()) at += value.size();
    while (*at != '\n') ++at;
    return at + 1 < end && (at[1] == ' ' || at[1] == '\t');
  }

  void on_request_impl(beast::verb, BeastText method, BeastText target, int version, ErrorCode&) override {
    head_.method = method;
    head_.target = target;
    head_.version = version == 10 ? Version::http1_0 : Version::http1_1;
  }
  void on_response_impl(int status, BeastText reason, int version, ErrorCode&) override {
    head_.status = status;
    head_.reason = reason;
    head_.version = version == 10 ? Version::http1_0 : Version::http1_1;
  }
  // Newer versions of Beast give trailers a call of their own. This overrides it where it exists.
  // NOLINTNEXTLINE(modernize-use-override)
  virtual void on_trailer_field_impl(beast::field known, BeastText name, BeastText value, ErrorCode& error) final {
    on_field_impl(known, name, value, error);
  }
  void on_header_impl(ErrorCode&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, ErrorCode&) override {}
  size_t on_body_impl(BeastText, ErrorCode&) override { return 0; }
  void on_chunk_header_impl(uint64_t, BeastText, ErrorCode&) override {}
  size_t on_chunk_body_impl(uint64_t, BeastText, ErrorCode&) override { return 0; }
  void on_finish_impl(ErrorCode&) override {}

  Validator validator_;
  std::string_view text_;
  Fault fault_;
};

// Turns `http://host/path` into an authority, which overrides Host, and a path (RFC 9112, section 3.2.2).
void split_absolute_target(Head& head) {
  if (!net::starts_with_nocase(head.target, "http://") && !net::starts_with_nocase(head.target, "https://")) return;
  std::string_view rest = head.target.substr(head.target.find("//") + 2);
  head.authority = rest.substr(0, rest.find_first_of("/?"));
  if (head.authority.empty()) return;
  rest.remove_prefix(head.authority.size());
  head.target = rest.starts_with('/') ? rest : head.arena.keep(std::string("/").append(rest));
}

template <bool IsRequest>
Fault parse_head(std::string_view text, Head& head) {
  constexpr size_t kThroughStatus = std::string_view("HTTP/1.1 200").size();
  if (!IsRequest && text.size() > kThroughStatus && text[kThroughStatus] == '\r') {
    // Clients accept a status line with no space after the code, and some servers send one.
    text = head.arena.keep(std::string(text).insert(kThroughStatus, " "));
  } else {
    text = head.arena.keep(text);
  }
  Events<IsRequest> events(head, IsRequest ? Part::request : Part::response);
  ErrorCode error;
  events.parse(text, error);
  if (error) return events.fault(error);
  if (IsRequest && !head.target.starts_with('/')) split_absolute_target(head);
  return events.finish();
}

// The position after the first empty line, or zero. A bare LF counts, so that it is refused instead of awaited.
size_t find_end(std::string_view text, size_t from) {
  for (size_t at = text.find('\n', from); at != std::string_view::npos; at = text.find('\n', at + 1)) {
    const std::string_view next = text.substr(at + 1);
    if (next.starts_with("\r\n")) return at + 3;
    if (next.starts_with('\n')) return at + 2;
  }
  return 0;
}

}  // namespace

HeadReader::Result HeadReader::read(std::string_view& input, Part part, Head& head) {
  // Some clients follow a body with an empty line (RFC 9112, section 2.2).
  while (part == Part::request && input.starts_with("\r\n")) input.remove_prefix(2);
  if (input.empty() || input == "\r") return {};
  if (input[0] == '\x16') return {.fault = {"this is a TLS handshake, and the port speaks plain HTTP"}};
  const bool may_be_http =
      part == Part::request ? is_token(input.substr(0, 1)) : std::string_view("HTTP/").starts_with(input.substr(0, 5));
  if (!may_be_http) return {.fault = {"the first line is not HTTP/1.0 or HTTP/1.1"}};

  const std::string_view window = input.substr(0, kMaxHeadBytes);
  const size_t end = find_end(window, searched_);
  if (end == 0 && window.size() < kMaxHeadBytes) {
    searched_ = window.size() - std::min<size_t>(window.size(), 2);
    return {};
  }
  searched_ = 0;
  const std::string_view text = end == 0 ? window : window.substr(0, end);
  const Fault fault = part == Part::request ? parse_head<true>(text, head) : parse_head<false>(text, head);
  if (end == 0) return {.fault = kHeadTooLarge};
  input.remove_prefix(end);
  return {!fault, fault};
}

class ChunkReader::Parser {
 public:
  // Beast reaches its chunk states only by way of a head.
  Parser() {
    ErrorCode error;
    events.parse("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", error);
    trailers = {};
  }

  struct ChunkEvents final : Events<false> {
    using Events::Events;
    void on_field_impl(beast::field, BeastText name, BeastText value, ErrorCode& error) override {
      if (is_header_done()) judge(name, value, head_.arena.keep(name), head_.arena.keep(value), error);
    }
    size_t on_chunk_body_impl(uint64_t, BeastText body, ErrorCode&) override {
      data = body;
      return body.size();
    }
    std::string_view data;
  };

  Head trailers;
  ChunkEvents events{trailers, Part::trailers};
  bool in_empty_body = false;  // the first chunk may be the last, and its line is whole
};

ChunkReader::ChunkReader() : parser_(std::make_unique<Parser>()) {}
ChunkReader::~ChunkReader() = default;
Head& ChunkReader::trailers() { return parser_->trailers; }

ChunkReader::Result ChunkReader::read(std::string_view& input) {
  constexpr Fault kTooLarge{"a chunk's size line or the trailers are larger than 64 KiB", 431};
  // Beast asserts that it is not asked again with less than the shortest end.
  const bool too_short = parser_->in_empty_body && input.size() < std::string_view("0\r\n\r\n").size();
  if (input.empty() || too_short) return {.data = {}, .needs_more = true};
  auto& events = parser_->events;
  ErrorCode error;
  const size_t used = events.parse(input, error);
  const std::string_view data = std::exchange(events.data, {});
  parser_->in_empty_body =
      error == beast::error::need_more && used == 0 && input.starts_with('0') && input.contains("\r\n");
  if (error == beast::error::header_limit) return {.data = {}, .fault = kTooLarge};
  if (error == beast::error::need_more) {
    input.remove_prefix(used);  // newer versions take trailers one by one
    return {.data = {}, .needs_more = true, .fault = input.size() >= kMaxHeadBytes ? kTooLarge : Fault{}};
  }
  if (error) return {.data = {}, .fault = events.fault(error)};
  if (data.empty() && used > kMaxHeadBytes) return {.data = {}, .fault = kTooLarge};
  input.remove_prefix(used);
  return {.data = data, .done = events.is_done()};
}

std::string_view reason_phrase(int status) {
  const beast::status known = beast::int_to_status(static_cast<unsigned>(status));
  return known == beast::status::unknown ? std::string_view() : std::string_view(beast::obsolete_reason(known));
}

}  // namespace fairlead::http
