#pragma once

#include <memory>
#include <string_view>

#include "http/head.h"
#include "http/validator.h"

namespace fairlead::http {

// Finds and parses HTTP/1.x heads.
class HeadReader {
 public:
  struct Result {
    bool complete = false;
    Fault fault{};
  };

  // Consumes nothing until the whole head is in `input`; call again with more. With a fault, `head` has what could
  // be read before it.
  Result read(std::string_view& input, Validator::Part part, Head& head);

 private:
  size_t searched_ = 0;
};

// Decodes a chunked body.
class ChunkReader {
 public:
  struct Result {
    std::string_view data;  // part of the input
    bool needs_more = false;
    bool done = false;  // trailers() is complete
    Fault fault{};
  };

  ChunkReader();
  ~ChunkReader();

  // Consumes one piece. Input that is not consumed must be offered again.
  Result read(std::string_view& input);
  Head& trailers();

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace fairlead::http
