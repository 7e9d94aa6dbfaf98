#include <boost/beast/http/basic_parser.hpp>

#include "net/ascii.h"
#include "support/messages.h"

namespace fairlead::fuzz {
namespace {

namespace beast = boost::beast::http;
using BeastError = boost::beast::error_code;
using BeastText = boost::beast::string_view;

template <bool IsRequest>
class BeastReader final : public beast::basic_parser<IsRequest> {
 public:
  // Adds a message to the transcript once its head is whole. False unless all of it is.
  bool read(std::string_view& bytes, Transcript& transcript) {
    this->header_limit(UINT32_MAX);
    this->body_limit(UINT64_MAX);
    BeastError error;
    while (!bytes.empty() && !error && !this->is_done()) {
      bytes.remove_prefix(this->put(boost::asio::const_buffer(bytes.data(), bytes.size()), error));
    }
    if (error && error != beast::error::need_more) transcript.error = error.message();
    if (!this->is_header_done()) return false;
    message_.authority = message_.field("host");
    message_.upgrade = message_.field("upgrade");
    message_.complete = this->is_done();
    message_.carries_trailers = this->chunked();
    message_.ends_by_close = this->need_eof();
    transcript.messages.push_back(std::move(message_));
    return this->is_done();
  }

 private:
  void on_request_impl(beast::verb, BeastText method, BeastText target, int, BeastError&) override {
    message_.method = method;
    message_.target = target;
  }
  void on_response_impl(int status, BeastText, int, BeastError&) override { message_.status = status; }
  void on_field_impl(beast::field, BeastText name, BeastText value, BeastError&) override {
    (this->is_header_done() ? message_.trailers : message_.fields).emplace_back(net::to_lower(name), value);
  }
  // NOLINTNEXTLINE(modernize-use-override): only newer versions of Beast have it
  virtual void on_trailer_field_impl(beast::field known, BeastText name, BeastText value, BeastError& error) {
    on_field_impl(known, name, value, error);
  }
  size_t on_body_impl(BeastText data, BeastError&) override {
    message_.body.append(data.data(), data.size());
    return data.size();
  }
  size_t on_chunk_body_impl(uint64_t, BeastText data, BeastError& error) override { return on_body_impl(data, error); }
  void on_header_impl(BeastError&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, BeastError&) override {}
  void on_chunk_header_impl(uint64_t, BeastText, BeastError&) override {}
  void on_finish_impl(BeastError&) override {}

  Message message_;
};

}  // namespace

std::string Message::field(std::string_view name) const {
  for (const auto& [its_name, value] : fields) {
    if (its_name == name) return value;
  }
  return {};
}

Transcript read_http1_requests(std::string_view bytes, const std::function<bool(size_t, const Message&)>& switches) {
  Transcript transcript;
  while (BeastReader<true>().read(bytes, transcript)) {
    Message& request = transcript.messages.back();
    if (switches(transcript.messages.size() - 1, request)) request.tunnel = std::exchange(bytes, {});
    while (bytes.starts_with("\r\n")) bytes.remove_prefix(2);
  }
  return transcript;
}

Transcript read_http1_responses(std::string_view bytes, const std::vector<std::string>& methods) {
  Transcript transcript;
  for (size_t answered = 0; answered < methods.size();) {
    BeastReader<false> reader;
    reader.skip(methods[answered] == "HEAD");
    if (!reader.read(bytes, transcript)) return transcript;
    Message& response = transcript.messages.back();
    if (response.status == 101) response.tunnel = std::exchange(bytes, {});
    if (!response.is_interim()) ++answered;
  }
  if (!bytes.empty()) transcript.error = "there are more responses than requests";
  return transcript;
}

}  // namespace fairlead::fuzz
