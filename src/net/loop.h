#pragma once

#include <atomic>
#include <boost/intrusive/set.hpp>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "net/descriptor.h"
#include "net/intrusive.h"

struct uv_loop_s;

namespace fairlead::net {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using Duration = Clock::duration;

struct Backlog;
struct OpenStream;

// An object that owns itself and lives on its thread's loop: a connection, an exchange, a tunnel.
// It is made with spawn() and ends with retire(). The loop frees it after the turn, so a call that retires its
// caller is safe: check retired() after calling outward. Destructors call nobody.
class Resident : public Link<Resident> {
 public:
  Resident(const Resident&) = delete;
  Resident& operator=(const Resident&) = delete;
  virtual ~Resident() = default;

  bool retired() const { return retired_; }
  // The process is stopping: take no new work, and retire once the present work is done.
  virtual void on_drain() {}
  // The time to finish is up: end the present work.
  virtual void on_drain_deadline() {}
  // One that carries a caller's stream fills this in (net/open_stream.h) and returns true. It is then listed and
  // counted on the admin port, where an operator may ask for it to be ended at once.
  virtual bool describe(OpenStream& /*stream*/) const { return false; }
  virtual void on_close_request() {}
  // Adds what it holds for a peer that is not reading (net/backlog.h).
  virtual void list_backlogs(std::vector<Backlog>& /*into*/) {}

 protected:
  Resident();
  void retire();

 private:
  bool retired_ = false;
};

template <typename T, typename... Args>
T& spawn(Args&&... args) {
  return *new T(std::forward<Args>(args)...);
}

struct NextTurn;
struct EndOfTurn;

// Something with a descriptor in the loop's epoll set.
class Watcher : public Link<NextTurn>, public Link<EndOfTurn> {
 public:
  virtual void on_events(uint32_t epoll_events) = 0;
  virtual void on_next_turn() {}
  virtual void on_end_of_turn() {}

 protected:
  ~Watcher() = default;
};

// Calls back once from the loop. Stopping it, or moving it later, costs a store: every request does both.
class Timer : public boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  explicit Timer(std::function<void()> callback) : callback_(std::move(callback)) {}
  void start(Duration delay);
  void stop() { due_ = Time::max(); }
  bool running() const { return due_ != Time::max(); }
  bool operator<(const Timer& other) const { return filed_under_ < other.filed_under_; }

 private:
  friend class Loop;
  std::function<void()> callback_;
  Time due_ = Time::max();
  Time filed_under_;
};

// One thread's event loop. Sockets sit in an edge-triggered epoll set; libuv runs inside it for signals, children and
// wake-ups. A turn reads what is ready, runs timers, writes what that produced, and frees what has retired.
class Loop {
 public:
  // Becomes the calling thread's loop.
  Loop();
  ~Loop();
  static Loop& current() { return *current_; }

  void run();
  void stop() { stopped_ = true; }
  // The only method that other threads may call. Tasks run in the order posted.
  void post(std::function<void()> task);
  // Posts a copy to every other loop of the process, and runs it here. A loop that ends first drops its copy.
  static void run_everywhere(const std::function<void()>& task);
  // For threads that may outlive `loop`, in which case the task is dropped.
  static void post_if_alive(Loop* loop, std::function<void()> task);
  void on_signal(int signal, std::function<void()> handler);
  // When this turn began.
  Time now() const { return now_; }

  // False, with errno set, if the kernel refuses.
  bool watch(int fd, Watcher& watcher, uint32_t epoll_events);
  // Closing alone leaves it in the set while its file is open elsewhere, as in a child that another thread is starting.
  void unwatch_and_close(Descriptor& fd);
  void call_next_turn(Watcher& watcher) {
    if (!watcher.Link<NextTurn>::is_linked()) next_turn_.push_back(watcher);
  }
  void call_at_end_of_turn(Watcher& watcher) {
    if (!watcher.Link<EndOfTurn>::is_linked()) end_of_turn_.push_back(watcher);
  }

  void drain();
  void end_drain();
  bool draining() const { return draining_; }
  bool has_residents() const { return !residents_.empty(); }
  List<Resident>& residents() { return residents_; }
  // For the owner of things that residents refer to, before it destroys them.
  void destroy_residents();

  uv_loop_s* uv();
  // Open client connections, which the accepting thread reads to balance the workers.
  std::atomic<int>& clients() { return clients_; }

 private:
  friend class Resident;
  friend class Timer;
  struct Libuv;

  void turn();
  bool poll(int wait_milliseconds);
  int wait_milliseconds() const;
  void run_timers();
  void run_posted();
  void tell_residents(void (Resident::*event)());

  static inline constinit thread_local Loop* current_ = nullptr;
  Descriptor epoll_;
  std::unique_ptr<Libuv> libuv_;
  Time now_ = Clock::now();
  bool stopped_ = false;
  bool draining_ = false;
  List<Watcher, NextTurn> next_turn_;
  List<Watcher, EndOfTurn> end_of_turn_;
  List<Resident> residents_;
  List<Resident> retired_;
  boost::intrusive::multiset<Timer, boost::intrusive::constant_time_size<false>> timers_;
  std::mutex posted_mutex_;
  std::vector<std::function<void()>> posted_;
  std::atomic<int> clients_ = 0;
};

inline Resident::Resident() { Loop::current().residents_.push_back(*this); }

inline void Resident::retire() {
  if (std::exchange(retired_, true)) return;
  unlink();
  Loop::current().retired_.push_back(*this);
}

}  // namespace fairlead::net
