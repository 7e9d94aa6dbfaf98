#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "client/backend.h"

// A request that follows a script, for commands that try a path out.
namespace fairlead::client {

using Fields = std::vector<std::pair<std::string, std::string>>;

// What a probe saw.
struct Transcript {
  // Of the head or the trailers; empty if it is in neither.
  std::string_view field(std::string_view name) const;

  bool connected = false;  // in the protocol that the request needs
  int status = 0;
  Fields fields;
  std::string body;  // up to 1 MiB; of a WebSocket, its messages
  Fields trailers;

  bool passed = false;  // the status was 200, or 101 for an upgrade, and the script ran to its end
  bool ended = false;   // the peer ended its direction
  bool timed_out = false;
  std::string error;
  size_t steps_done = 0;
  net::Duration elapsed{};
  net::Duration in_last_step{};
};

class Probe {
 public:
  static Probe get(std::string target);
  // The script writes the body. Without a `length`, it is chunked.
  static Probe post(std::string target, std::optional<uint64_t> length = std::nullopt);
  static Probe grpc(std::string target);
  // The script of an upgrade begins after the 101.
  static Probe websocket(std::string target);
  static Probe spdy(std::string target, std::string stream_protocol);

  Probe& with(std::string name, std::string value);

  // The steps of the script, in the order of the calls.
  Probe& send(std::string data);
  Probe& pause(net::Duration time);
  Probe& end();
  Probe& until(std::function<bool(const Transcript&)> condition);
  Probe& until_head();
  Probe& until_lines(long count);
  Probe& until_end();
  // Sends `message` and waits for it to come back, so many times in turn. Buffering stalls that.
  Probe& echo(const std::string& message, int times = 1);

  // Runs this thread's loop, which must have nothing else to do, on a new connection.
  Transcript run(const Backend& backend, net::Duration deadline) const;

 private:
  class Runner;
  struct End {};
  using Step = std::variant<std::string, net::Duration, End, std::function<bool(const Transcript&)>>;

  Probe(std::string_view method, std::string target) : method_(method), target_(std::move(target)) {}

  std::string_view method_;
  std::string target_;
  std::string_view upgrade_;
  std::optional<uint64_t> length_;
  bool grpc_ = false;
  Fields fields_;
  std::vector<Step> steps_;
  std::string echoed_;
};

// `payload`, which is under 256 bytes, with gRPC's prefix.
std::string grpc_message(std::string_view payload);
std::string spdy_ping();

}  // namespace fairlead::client
