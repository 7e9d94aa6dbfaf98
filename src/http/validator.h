#pragma once

#include <string_view>

#include "http/head.h"

namespace fairlead::http {

// The one judge of heads and trailers, for every HTTP version and both directions. A codec passes it each field,
// as views into the head's arena; the head keeps the end-to-end ones and learns the meaning of the rest.
class Validator {
 public:
  enum class Part { request, response, trailers };

  // `head.version` must be set before the first field.
  Validator(Head& head, Part part) : head_(head), part_(part) {}

  Fault add_field(std::string_view name, std::string_view value);
  // Once the start line's members are set too.
  Fault finish();

 private:
  Fault add_hop_field(Known known, std::string_view value);
  Fault finish_request();
  void apply_connection_options();
  std::string_view join(std::string_view list, std::string_view more);

  Head& head_;
  Part part_;
  std::string_view connection_;
  std::string_view host_;
  size_t count_ = 0;
  bool has_host_ = false;
  bool has_type_ = false;
};

bool is_token(std::string_view text);
bool is_field_value(std::string_view text);
bool is_authority(std::string_view text);

// Whether every protocol in a 101's Upgrade was in the request's.
bool was_offered(std::string_view chosen, std::string_view offered);

}  // namespace fairlead::http
