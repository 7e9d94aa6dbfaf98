// A byte relay that knows no protocol: the floor for any proxy. With --delay-ms it is a long link instead.
#include <fcntl.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <deque>
#include <set>

#include "loop.h"

namespace bench {
namespace {

std::array<char, kQuantum> scratch;

// One socket of a pair. It holds what it has read and its peer has not yet taken.
class End : public Watcher {
 public:
  using Watcher::Watcher;

  void join(End& other) {
    peer_ = &other;
    other.peer_ = this;
  }

  void on_ready(uint32_t events) final {
    if ((events & EPOLLOUT) != 0) peer_->blocked_ = !peer_->forward();
    if ((events & ~EPOLLOUT) != 0) {
      const ssize_t count = take();
      if (count == 0 || (count < 0 && errno != EAGAIN)) {
        peer_->close();
        close();
        return;
      }
      blocked_ = !forward();
    }
    rewatch();
  }

 protected:
  // Reads once, and returns what `recv` would.
  virtual ssize_t take() = 0;
  // Writes to the peer, and returns false if the peer's socket is full.
  virtual bool forward() = 0;
  virtual bool has_room() const { return !blocked_; }

  int peer_fd() const { return peer_->fd(); }

  // Returns how many bytes the peer's socket took.
  size_t send_to_peer(std::string_view bytes) const {
    return static_cast<size_t>(std::max<ssize_t>(send(peer_fd(), bytes.data(), bytes.size(), 0), 0));
  }

  void rewatch() {
    for (End* end : {this, peer_}) {
      end->watch((end->has_room() ? uint32_t{EPOLLIN} : 0) | (end->peer_->blocked_ ? uint32_t{EPOLLOUT} : 0));
    }
  }

  bool blocked_ = false;

 private:
  End* peer_ = nullptr;
};

class CopyingEnd : public End {
 public:
  using End::End;

 private:
  ssize_t take() override {
    const ssize_t count = recv(fd(), scratch.data(), scratch.size(), 0);
    if (count > 0) {
      const std::string_view bytes(scratch.data(), static_cast<size_t>(count));
      held_ += bytes.substr(held_.empty() ? send_to_peer(bytes) : 0);
    }
    return count;
  }

  bool forward() override {
    if (!held_.empty()) held_.erase(0, send_to_peer(held_));
    return held_.empty();
  }

  std::string held_;
};

class SplicingEnd : public End {
 public:
  SplicingEnd(Loop& loop, int fd) : End(loop, fd) {
    checked(pipe2(pipe_.data(), O_NONBLOCK), "pipe2");
    checked(fcntl(pipe_[0], F_SETPIPE_SZ, kPipeSize), "F_SETPIPE_SZ");
  }
  ~SplicingEnd() override {
    for (const int fd : pipe_) ::close(fd);
  }

 private:
  static constexpr int kPipeSize = 1024 * 1024;

  ssize_t take() override {
    const ssize_t count = splice(fd(), nullptr, pipe_[1], nullptr, kPipeSize, SPLICE_F_NONBLOCK);
    if (count > 0) held_ += static_cast<size_t>(count);
    return count;
  }

  bool forward() override {
    const ssize_t count = splice(pipe_[0], nullptr, peer_fd(), nullptr, held_, SPLICE_F_NONBLOCK);
    if (count > 0) held_ -= static_cast<size_t>(count);
    return held_ == 0;
  }

  std::array<int, 2> pipe_{};
  size_t held_ = 0;
};

struct Link {
  int delay_ms = 0;
  int megabits = 1000;
};

// Reads no faster than the link's rate, so a sender feels back-pressure, and delivers each read after the delay.
class DelayingEnd : public End {
 public:
  DelayingEnd(Loop& loop, int fd, Link link) : End(loop, fd), link_(link) { all_.insert(this); }
  ~DelayingEnd() override { all_.erase(this); }

  static void deliver_all() {
    for (DelayingEnd* end : all_) {
      if (!end->is_open()) continue;
      end->blocked_ = !end->forward();
      end->rewatch();
    }
  }

 private:
  // Keeps the link busy between turns of the loop.
  static constexpr std::chrono::milliseconds kQueue{5};

  struct Packet {
    Clock::time_point due;
    std::string bytes;
  };

  bool has_room() const override { return !blocked_ && busy_until_ < Clock::now() + kQueue; }

  ssize_t take() override {
    const ssize_t count = recv(fd(), scratch.data(), scratch.size(), 0);
    if (count > 0) {
      busy_until_ = std::max(busy_until_, Clock::now()) + std::chrono::nanoseconds(count * 8000 / link_.megabits);
      in_flight_.push_back({busy_until_ + std::chrono::milliseconds(link_.delay_ms),
                            std::string(scratch.data(), static_cast<size_t>(count))});
    }
    return count;
  }

  bool forward() override {
    for (; !in_flight_.empty() && in_flight_.front().due <= Clock::now(); in_flight_.pop_front()) {
      std::string& bytes = in_flight_.front().bytes;
      if (!bytes.erase(0, send_to_peer(bytes)).empty()) return false;
    }
    return true;
  }

  static inline std::set<DelayingEnd*> all_;
  Link link_;
  Clock::time_point busy_until_;
  std::deque<Packet> in_flight_;
};

int run(int argc, char** argv) {
  uint16_t port = 0;
  uint16_t target = 0;
  bool use_splice = false;
  Link link;
  CLI::App app("Relays bytes between two loopback ports");
  app.add_option("--listen", port)->required();
  app.add_option("--to", target)->required();
  app.add_flag("--splice", use_splice, "Move bytes through a pipe, with no copy");
  app.add_option("--delay-ms", link.delay_ms, "Act as a link with this delay each way");
  app.add_option("--megabits", link.megabits, "The link's rate")->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);

  std::signal(SIGPIPE, SIG_IGN);
  Loop loop;
  const auto add_end = [&](int fd) -> End& {
    if (link.delay_ms > 0) return loop.add<DelayingEnd>(fd, link);
    if (use_splice) return loop.add<SplicingEnd>(fd);
    return loop.add<CopyingEnd>(fd);
  };
  serve(loop, loopback(port), [&](int fd) { add_end(fd).join(add_end(dial(target))); });
  for (;;) {
    loop.turn(link.delay_ms > 0 ? 1 : -1);
    DelayingEnd::deliver_all();
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try { return bench::run(argc, argv); } catch (const std::exception& error) {
  bench::fail(error.what());
}
