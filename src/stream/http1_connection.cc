#include "stream/http1_connection.h"

#include <array>
#include <charconv>
#include <limits>

namespace fairlead::stream {

using http::Framing;
using Input = net::Socket::Input;

Http1Connection::Http1Connection(std::unique_ptr<net::Socket> socket) : socket_(std::move(socket)) {
  socket_->set_handler(*this);
  socket_->wake();
}

void Http1Connection::begin_input_body(Framing framing, uint64_t length) {
  input_ = framing == Framing::none ? Phase::done : Phase::body;
  input_framing_ = framing;
  input_left_ = framing == Framing::length ? length : std::numeric_limits<uint64_t>::max();
  if (framing == Framing::chunked) chunks_.emplace();
}

void Http1Connection::begin_output_body(Framing framing) {
  output_ = framing == Framing::none ? Phase::done : Phase::body;
  output_framing_ = framing;
}

void Http1Connection::switch_protocols() {
  switched_ = true;
  if (input_ == Phase::done) begin_input_body(Framing::until_close, 0);
  if (output_ == Phase::done) begin_output_body(Framing::until_close);
  socket_->wake();
}

void Http1Connection::on_readable() {
  // A broken socket has nothing more coming, so what it holds is passed on whether or not there is room.
  paused_ = input_ == Phase::body && peer().congested() && !socket_->broken();
  if (paused_) return;

  net::Socket& socket = *socket_;  // it may get a new owner below, but lives through the turn
  parsing_ = true;
  if (!splice_input()) {
    std::string_view input = socket.read();
    while (!retired() && !input.empty() && input_ != Phase::done) {
      if (!(input_ == Phase::head ? read_head(input) : read_body(input))) break;
    }
    socket.keep(input);
  }
  // Input for a later request is not read to its end, so there a broken socket is the only sign.
  if (!retired() && (socket.input() != Input::open || (input_ == Phase::done && socket.broken()))) {
    // In a tunnel, whose protocol has its own framing, TLS that just stops counts as an end.
    const bool ended = socket.input() == Input::ended || (switched_ && socket.input() == Input::truncated);
    if (input_ == Phase::body && input_framing_ == Framing::until_close && ended) {
      end_input(nullptr);
    } else {
      on_input_stopped();
    }
  }
  parsing_ = false;
  settle_unless_parsing();
}

bool Http1Connection::splice_input() {
  if (input_ != Phase::body || input_framing_ == Framing::chunked) return false;
  const size_t moved = peer().splice_from(*socket_, input_left_);
  input_left_ -= moved;
  if (moved > 0 && input_left_ == 0) end_input(nullptr);
  return moved > 0;
}

bool Http1Connection::read_body(std::string_view& input) {
  if (input_framing_ != Framing::chunked) {
    const std::string_view data = input.substr(0, input_left_);
    input.remove_prefix(data.size());
    input_left_ -= data.size();
    peer().write_data(data);
    if (input_left_ == 0 && !retired()) end_input(nullptr);
    return true;
  }
  const http::ChunkReader::Result piece = chunks_->read(input);  // NOLINT(bugprone-unchecked-optional-access)
  if (piece.fault) {
    on_bad_body(piece.fault);
  } else if (piece.done) {
    http::Head trailers = std::move(chunks_->trailers());  // NOLINT(bugprone-unchecked-optional-access)
    chunks_.reset();
    end_input(trailers.fields.empty() ? nullptr : &trailers);
  } else if (!piece.data.empty()) {
    peer().write_data(piece.data);
  }
  return !piece.needs_more && !piece.fault;
}

void Http1Connection::end_input(http::Head* trailers) {
  input_ = Phase::done;
  if (switched_ && input_framing_ != Framing::until_close) switch_protocols();
  peer().write_end(trailers);
}

void Http1Connection::write_data(std::string_view data) {
  if (output_ != Phase::body || data.empty()) return;
  if (output_framing_ != Framing::chunked) return socket_->write({data});
  std::array<char, 18> line{};
  char* end = std::to_chars(line.begin(), line.end(), data.size(), 16).ptr;
  *end++ = '\r';
  *end++ = '\n';
  socket_->write({{line.data(), end}, data, "\r\n"});
}

size_t Http1Connection::splice_from(net::Socket& source, uint64_t limit) {
  return output_ == Phase::body && output_framing_ != Framing::chunked ? socket_->splice_from(source, limit) : 0;
}

void Http1Connection::write_end(http::Head* trailers) {
  if (output_ != Phase::body) return;
  output_ = Phase::done;
  if (output_framing_ == Framing::chunked) http::write_last_chunk(trailers, socket_->output());
  if (output_framing_ == Framing::until_close) {
    socket_->end_output();
  } else if (switched_) {
    begin_output_body(Framing::until_close);
  }
  settle_unless_parsing();
}

void Http1Connection::on_resume() {
  if (std::exchange(paused_, false)) socket_->wake();
}

void Http1Connection::on_writable() {
  peer().on_resume();
  settle_unless_parsing();
}

std::unique_ptr<net::Socket>* Http1Connection::tunnel_socket() {
  const bool tunnel = switched_ && input_framing_ == Framing::until_close && output_framing_ == Framing::until_close;
  return tunnel ? &socket_ : nullptr;
}

void Http1Connection::settle_unless_parsing() {
  if (!parsing_ && !retired()) settle();
}

void Http1Connection::shut(net::Farewell farewell) {
  retire();
  if (socket_) net::close_socket(std::move(socket_), farewell);
}

}  // namespace fairlead::stream
