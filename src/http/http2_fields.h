#pragma once

#include <nghttp2/nghttp2.h>

#include <array>
#include <span>
#include <string_view>

#include "http/head.h"
#include "http/validator.h"

namespace fairlead::http {

// Builds a Head from the fields of one HTTP/2 header block.
class BlockReader {
 public:
  explicit BlockReader(Validator::Part part) : validator_(head_, part), part_(part) { head_.version = Version::http2; }
  BlockReader(const BlockReader&) = delete;

  // After the first fault, fields are no longer stored.
  void add(std::string_view name, std::string_view value);
  // An extended CONNECT (RFC 8441) becomes the HTTP/1.1 upgrade that it stands for.
  Fault finish(bool ends_stream);
  Head& head() { return head_; }

 private:
  Fault add_pseudo(std::string_view name, std::string_view value);

  Head head_;
  Validator validator_;
  Validator::Part part_;
  std::string_view scheme_;
  std::string_view status_;
  Fault fault_;
  size_t bytes_ = 0;
  bool past_pseudo_fields_ = false;
};

// The field list of a head or of trailers, for nghttp2 to copy. Valid until the thread's next call.
// `scheme` is for requests.
std::span<const nghttp2_nv> to_field_list(const Head& head, std::string_view scheme = {});

}  // namespace fairlead::http
