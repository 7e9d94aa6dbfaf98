#include "http/http2_fields.h"

#include <algorithm>
#include <charconv>
#include <vector>

#include "net/number.h"

namespace fairlead::http {

namespace {
using Part = Validator::Part;
}  // namespace

void BlockReader::add(std::string_view name, std::string_view value) {
  if (fault_) return;
  bytes_ += name.size() + value.size() + 4;  // as it would count in HTTP/1.1
  if (bytes_ > kMaxHeadBytes) {
    fault_ = kHeadTooLarge;
  } else if (name.starts_with(':')) {
    fault_ = add_pseudo(name, head_.arena.keep(value));
  } else {
    past_pseudo_fields_ = true;
    char* copy = head_.arena.allocate(name.size() + value.size());
    std::ranges::copy(value, std::ranges::copy(name, copy).out);
    fault_ = validator_.add_field({copy, name.size()}, {copy + name.size(), value.size()});
  }
}

Fault BlockReader::add_pseudo(std::string_view name, std::string_view value) {
  std::string_view* slot = nullptr;
  if (part_ == Part::response && name == ":status") slot = &status_;
  if (part_ == Part::request) {
    slot = name == ":method"      ? &head_.method
           : name == ":path"      ? &head_.target
           : name == ":scheme"    ? &scheme_
           : name == ":authority" ? &head_.authority
           : name == ":protocol"  ? &head_.upgrade
                                  : nullptr;
  }
  if (!slot || past_pseudo_fields_) return {"a pseudo-header is unknown or out of place"};
  if (!slot->empty() || value.empty()) return {"a pseudo-header is repeated or empty"};
  if (net::trim(value).size() != value.size()) return {"a pseudo-header starts or ends with a blank"};
  *slot = value;
  return {};
}

Fault BlockReader::finish(bool ends_stream) {
  if (fault_) return fault_;
  if (part_ == Part::trailers) return ends_stream ? Fault{} : Fault{"trailers do not end the stream"};
  if (part_ == Part::response) {
    head_.status = status_.size() == 3 ? net::parse_number<int>(status_).value_or(0) : 0;
    if (head_.status == 101 || (head_.is_interim() && ends_stream)) return {"an interim response is out of place"};
    return validator_.finish();
  }

  const bool extended_connect = !head_.upgrade.empty();
  if (extended_connect) {
    if (head_.method != "CONNECT" || head_.content_length.value_or(0) != 0) {
      return {":protocol needs the method CONNECT and no content"};
    }
    head_.method = "GET";
  }
  if (const Fault fault = validator_.finish()) return fault;
  if (extended_connect && head_.upgrade.empty()) return {"that :protocol is malformed or would carry further HTTP"};
  if (scheme_ != "http" && scheme_ != "https") return {":scheme is not http or https"};
  if (ends_stream && head_.content_length.value_or(0) != 0) return {"the body is shorter than its Content-Length"};
  return {};
}

std::span<const nghttp2_nv> to_field_list(const Head& head, std::string_view scheme) {
  thread_local struct {
    std::vector<nghttp2_nv> fields;
    std::array<char, 3> status;
  } space;
  constexpr size_t kMostAdded = 5;
  if (space.fields.size() < head.fields.size() + kMostAdded) space.fields.resize(head.fields.size() + kMostAdded);
  nghttp2_nv* next = space.fields.data();
  const auto add = [&next](std::string_view name, std::string_view value, uint8_t flags) {
    const auto bytes = [](std::string_view text) { return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data())); };
    *next++ = {bytes(name), bytes(value), name.size(), value.size(), flags};
  };
  constexpr uint8_t kConstantName = NGHTTP2_NV_FLAG_NO_COPY_NAME;

  if (head.status != 0) {
    std::to_chars(space.status.begin(), space.status.end(), head.status);
    add(":status", {space.status.data(), space.status.size()}, kConstantName);
  } else if (!scheme.empty()) {
    add(":method", head.method, kConstantName);
    add(":scheme", scheme, kConstantName);
    add(":authority", head.authority, kConstantName);
    add(":path", head.target, kConstantName);
  }
  for (const Field& field : head.fields) {
    if (field.known == Known::host && head.status == 0) continue;
    // A value that never repeats would only push useful ones out of the compression table.
    const uint8_t flags = field.known == Known::request_id ? NGHTTP2_NV_FLAG_NO_INDEX : NGHTTP2_NV_FLAG_NONE;
    // A route's edit can leave white space at an end, which is malformed here (RFC 9113, section 8.2.1).
    add(field.name, net::trim(field.value), flags);
  }
  // gRPC servers demand TE, which an HTTP/1.1 hop before us may have dropped.
  if (!scheme.empty() && (head.accepts_trailers || head.grpc)) add("te", "trailers", kConstantName);
  return {space.fields.data(), next};
}

}  // namespace fairlead::http
