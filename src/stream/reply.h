#pragma once

#include <string_view>

#include "stream/stream.h"

// Answers that this process gives itself.
namespace fairlead::stream {

// The form in which a caller expects to hear of a failure.
enum class Dialect : uint8_t { plain, kubernetes, grpc };

Dialect dialect_of(const http::Head& request);

http::Head response_head(int status, std::string_view content_type);
void reply(Stream& client, http::Head head, std::string_view body);

// Explains `ending`, without its internal detail. The request id may be empty.
void reply_with_failure(Stream& client, Dialect dialect, const Ending& ending, std::string_view request_id);
// The same for a gRPC response that has begun.
void end_grpc_with_failure(Stream& client, const Ending& ending, std::string_view request_id);

}  // namespace fairlead::stream
