#include "net/pump.h"

#include <limits>

#include "net/closing.h"
#include "net/metrics.h"

namespace fairlead::net {

Pump::Pump(std::unique_ptr<Socket> front, std::unique_ptr<Socket> back) {
  ends_[kFront].socket = std::move(front);
  ends_[kBack].socket = std::move(back);
  for (End& end : ends_) {
    end.pump = this;
    end.socket->set_handler(end);
    // Not now: the parser that saw the switch has yet to hand back the bytes that followed it.
    end.socket->request_writable();
  }
}

void Pump::End::on_writable() { pump->other(*this).socket->wake(); }

void Pump::forward(End& from) {
  Socket& source = *from.socket;
  Socket& sink = *other(from).socket;
  const Side side = side_of(from);
  const auto count = [&](size_t bytes) {
    from.bytes_read += bytes;
    count_bytes(side == kFront ? Direction::in : Direction::out, bytes);
  };
  if (!ended_[side]) {
    // A broken socket is read to its end whatever the other does, since nothing more can arrive; that ends the pump.
    if (!source.broken() && (sink.congested() || sink.broken())) return;
    if (const size_t moved = sink.splice_from(source, std::numeric_limits<uint64_t>::max())) {
      return count(moved);
    }
    const std::string_view bytes = source.read();
    count(bytes.size());
    if (!bytes.empty()) sink.write_now(bytes);
    source.keep({});
    if (source.input() == Socket::Input::open) return;
    if (!ended_[1 - side]) first_ = side;
    ended_[side] = true;
    if (source.input() != Socket::Input::failed) sink.end_output(source.input() == Socket::Input::ended);
  }

  const bool clean = source.input() != Socket::Input::failed;
  const bool both_ended = ended_[kFront] && ended_[kBack];
  if (clean && !both_ended && !source.broken()) return;
  on_finished(clean ? first_ : side, clean ? std::string() : source.error_text());
  close_socket(std::move(from.socket), clean ? Farewell::prompt : Farewell::abort);
  close_socket(std::move(other(from).socket), !clean       ? Farewell::abort
                                              : both_ended ? Farewell::prompt
                                                           : Farewell::lingering);
  retire();
}

void Pump::cut() {
  for (End& end : ends_) close_socket(std::move(end.socket), Farewell::abort);
  retire();
}

}  // namespace fairlead::net
