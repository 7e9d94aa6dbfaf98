#pragma once

#include <memory>
#include <optional>

#include "http/http1_reader.h"
#include "http/http1_writer.h"
#include "net/closing.h"
#include "stream/stream.h"

namespace fairlead::stream {

// What the two sides of HTTP/1.1 share: bodies and tunnels, in both directions. The connection is itself the stream,
// since it carries one at a time.
class Http1Connection : public net::Resident, public Stream, net::Socket::Handler {
 public:
  void write_data(std::string_view data) final;
  void write_end(http::Head* trailers) final;
  bool congested() const final { return socket_->congested(); }
  void on_resume() final;
  size_t splice_from(net::Socket& source, uint64_t limit) final;
  std::unique_ptr<net::Socket>* tunnel_socket() final;

 protected:
  enum class Phase : uint8_t { head, body, done };

  explicit Http1Connection(std::unique_ptr<net::Socket> socket);

  // Consumes a head from `input` and returns true, or returns false to wait.
  virtual bool read_head(std::string_view& input) = 0;
  virtual void on_bad_body(const http::Fault& fault) = 0;
  // Input has stopped and all of it has been used. May be called again.
  virtual void on_input_stopped() = 0;
  // Decides what comes next. Runs after every read and at the end of each direction, never inside the parser.
  virtual void settle() = 0;

  void begin_input_body(http::Framing framing, uint64_t length);
  void begin_output_body(http::Framing framing);
  // After a 101, each direction becomes a tunnel once its message is complete.
  void switch_protocols();
  void settle_unless_parsing();
  void shut(net::Farewell farewell);

  std::unique_ptr<net::Socket> socket_;
  http::HeadReader head_reader_;
  Phase input_ = Phase::head;
  Phase output_ = Phase::head;
  http::Framing input_framing_ = http::Framing::none;
  http::Framing output_framing_ = http::Framing::none;
  bool switched_ = false;

 private:
  void on_readable() final;
  void on_writable() final;
  void list_backlogs(std::vector<net::Backlog>& into) final { socket_->list_backlog(into); }
  bool splice_input();
  bool read_body(std::string_view& input);
  void end_input(http::Head* trailers);

  bool parsing_ = false;
  bool paused_ = false;
  uint64_t input_left_ = 0;
  std::optional<http::ChunkReader> chunks_;
};

}  // namespace fairlead::stream
