#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>

#include "net/socket.h"

namespace fairlead::net {

// Moves bytes both ways between two sockets. Each direction reads only while its destination has room, and ends by
// itself: FIN is passed on as FIN, and a reset as a reset.
class Pump : public Resident {
 public:
  enum Side : uint8_t { kFront, kBack };

  Pump(std::unique_ptr<Socket> front, std::unique_ptr<Socket> back);

 protected:
  // Called once, with the side that ended first, and why unless both ended cleanly.
  virtual void on_finished(Side first, const std::string& error) = 0;
  uint64_t bytes_from(Side side) const { return ends_[side].bytes_read; }
  // Resets both sides, without on_finished().
  void cut();

 private:
  struct End final : Socket::Handler {
    void on_readable() override { pump->forward(*this); }
    void on_writable() override;

    Pump* pump = nullptr;
    std::unique_ptr<Socket> socket;
    uint64_t bytes_read = 0;
  };

  Side side_of(const End& end) const { return &end == ends_.data() ? kFront : kBack; }
  End& other(const End& end) { return ends_[1 - side_of(end)]; }
  void forward(End& from);
  void list_backlogs(std::vector<Backlog>& into) final {
    for (End& end : ends_) end.socket->list_backlog(into);
  }

  std::array<bool, 2> ended_{};
  Side first_ = kFront;
  std::array<End, 2> ends_;
};

}  // namespace fairlead::net
