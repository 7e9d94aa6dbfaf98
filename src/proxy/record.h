#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "client/client.h"
#include "net/open_stream.h"
#include "policy/limiter.h"
#include "proxy/route_table.h"

namespace fairlead::proxy {

enum class Kind : uint8_t { connection, http, grpc, websocket, spdy, upgrade, tcp, passthrough };

Kind kind_of(const http::Head& request);
std::string_view name_of(Kind kind);

// What is known of a request or stream. An idle tunnel holds one for hours, so it is small.
class Record {
 public:
  enum Text : uint8_t { kId, kMethod, kHost, kPath, kTraceParent, kTraceState };

  // Long texts are cut. The query is left out, since it often holds tokens.
  void describe(const http::Head& request, std::string_view id);
  std::string_view text(Text which) const {
    const size_t begin = which == kId ? 0 : ends_[which - 1];
    return {texts_.get() + begin, ends_[which] - begin};
  }

  net::OpenStream as_stream() const;

  net::Time start = net::Loop::current().now();
  uint64_t bytes_in = 0;
  uint64_t bytes_out = 0;
  std::shared_ptr<const Route> route;
  std::unique_ptr<policy::Seat> seat;
  std::string user;
  net::Address client;
  client::Destination destination;
  uint16_t status = 0;
  int8_t grpc_status = -1;
  Kind kind = Kind::connection;
  http::Version version = http::Version::http1_1;
  bool tls = false;
  bool counted = false;

 private:
  std::array<uint16_t, 6> ends_{};
  std::unique_ptr<char[]> texts_;
};

}  // namespace fairlead::proxy
