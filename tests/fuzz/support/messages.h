#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What another implementation makes of the bytes on a connection: Beast with no Validator, and nghttp2 with its HTTP
// checks on.
namespace fairlead::fuzz {

using Fields = std::vector<std::pair<std::string, std::string>>;  // names in lower case

struct Message {
  bool is_interim() const { return status >= 100 && status < 200 && status != 101; }
  // The first of that name, or nothing.
  std::string field(std::string_view name) const;

  std::string method{};
  std::string target{};
  std::string authority{};
  std::string upgrade{};
  int status = 0;
  Fields fields{};
  std::string body{};
  Fields trailers{};
  std::string tunnel{};  // what follows an upgrade
  bool complete = false;
  bool carries_trailers = false;  // its framing could
  bool ends_by_close = false;
  int32_t stream = 0;
};

struct Transcript {
  std::vector<Message> messages;  // the last may be unfinished, and in HTTP/2 any
  std::string error;              // why it could not be read to its end
};

bool starts_http2(std::string_view client_bytes);

// `switches` says whether the request at that position begins a tunnel.
Transcript read_http1_requests(std::string_view bytes, const std::function<bool(size_t, const Message&)>& switches);
// `methods` are those of the requests, in order.
Transcript read_http1_responses(std::string_view bytes, const std::vector<std::string>& methods);

Transcript read_http2_requests(std::string_view bytes);
// `answers_head` says whether a response is to a HEAD request.
Transcript read_http2_responses(std::string_view bytes, const std::function<bool(const Message&)>& answers_head);

}  // namespace fairlead::fuzz
