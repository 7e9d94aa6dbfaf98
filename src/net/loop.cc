#include "net/loop.h"

#include <sys/epoll.h>
#include <uv.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <list>
#include <span>

namespace fairlead::net {
namespace {

constexpr auto kStall = std::chrono::milliseconds(100);
constexpr size_t kEventsPerPoll = 256;

std::mutex all_loops_mutex;

std::vector<Loop*>& all_loops() {
  static auto& loops = *new std::vector<Loop*>;  // never destroyed, since a look-up's thread may outlive main()
  return loops;
}

}  // namespace

struct Loop::Libuv final : Watcher {
  struct Signal {
    uv_signal_t handle;
    int number;
    std::function<void()> handler;
  };
  void on_events(uint32_t) override { uv_run(&loop, UV_RUN_NOWAIT); }

  uv_loop_t loop{};
  uv_async_t wake{};
  std::list<Signal> signals;
};

void Timer::start(Duration delay) {
  Loop& loop = Loop::current();
  due_ = loop.now() + delay;
  if (is_linked() && filed_under_ <= due_) return;
  unlink();
  filed_under_ = due_;
  loop.timers_.insert(*this);
}

Loop::Loop() : epoll_(epoll_create1(EPOLL_CLOEXEC)), libuv_(std::make_unique<Libuv>()) {
  const auto on_wake = [](uv_async_t* wake) { static_cast<Loop*>(wake->data)->run_posted(); };
  if (!epoll_ || uv_loop_init(uv()) != 0 || uv_async_init(uv(), &libuv_->wake, on_wake) != 0 ||
      !watch(uv_backend_fd(uv()), *libuv_, EPOLLIN)) {
    throw_errno("cannot create an event loop");
  }
  libuv_->wake.data = this;
  current_ = this;
  const std::lock_guard lock(all_loops_mutex);
  all_loops().push_back(this);
}

Loop::~Loop() {
  {
    const std::lock_guard lock(all_loops_mutex);
    std::erase(all_loops(), this);
  }
  destroy_residents();
  posted_.clear();
  uv_walk(uv(), [](uv_handle_t* handle, void*) { uv_close(handle, nullptr); }, nullptr);
  // libuv has put the defaults back, and a repeated SIGTERM must not turn a clean exit into a kill.
  for (const Libuv::Signal& signal : libuv_->signals) std::signal(signal.number, SIG_IGN);
  uv_run(uv(), UV_RUN_DEFAULT);
  uv_loop_close(uv());
  current_ = nullptr;
}

uv_loop_s* Loop::uv() { return &libuv_->loop; }

void Loop::run() {
  stopped_ = false;
  uv_run(uv(), UV_RUN_NOWAIT);  // libuv registers its descriptors on its first turn
  while (!stopped_) turn();
}

// True if more may be ready.
bool Loop::poll(int wait_milliseconds) {
  std::array<epoll_event, kEventsPerPoll> events;
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), wait_milliseconds);
  now_ = Clock::now();
  for (const epoll_event& event : std::span(events.data(), static_cast<size_t>(std::max(count, 0)))) {
    static_cast<Watcher*>(event.data.ptr)->on_events(event.events);
  }
  return count < 0 || count == events.size();
}

void Loop::turn() {
  const int wait = wait_milliseconds();
  const Time before = now_;
  List<Watcher, NextTurn> due;
  due.swap(next_turn_);
  poll(wait);
  // If we were throttled or overloaded, all that arrived meanwhile is read before any deadline is judged.
  if (now_ - before > kStall && poll(0)) {
    // Once round, at two sockets for each resident: busy ones are ready again at once, and nothing is sent meanwhile.
    for (size_t polls = 2 * residents_.size() / kEventsPerPoll; polls > 0 && poll(0);) --polls;
  }
  while (!due.empty()) {
    Watcher& watcher = due.front();
    due.pop_front();
    watcher.on_next_turn();
  }
  run_timers();
  while (!end_of_turn_.empty()) {
    Watcher& watcher = end_of_turn_.front();
    end_of_turn_.pop_front();
    watcher.on_end_of_turn();
  }
  retired_.clear_and_dispose(std::default_delete<Resident>());
}

int Loop::wait_milliseconds() const {
  if (!next_turn_.empty() || !end_of_turn_.empty()) return 0;
  if (timers_.empty()) return -1;
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(timers_.begin()->filed_under_ - now_);
  return static_cast<int>(std::clamp<int64_t>(wait.count(), 0, 3'600'000));
}

void Loop::run_timers() {
  // Strictly earlier, so that a timer started with no delay waits for the next turn.
  while (!timers_.empty() && timers_.begin()->filed_under_ < now_) {
    Timer& timer = *timers_.begin();
    timer.unlink();
    if (timer.due_ == timer.filed_under_) {
      timer.stop();
      timer.callback_();
    } else if (timer.running()) {
      timer.start(timer.due_ - now_);
    }
  }
}

void Loop::post(std::function<void()> task) {
  const std::lock_guard lock(posted_mutex_);
  posted_.push_back(std::move(task));
  uv_async_send(&libuv_->wake);
}

void Loop::run_everywhere(const std::function<void()>& task) {
  {
    const std::lock_guard lock(all_loops_mutex);
    for (Loop* loop : all_loops()) {
      if (loop != current_) loop->post(task);
    }
  }
  task();
}

void Loop::post_if_alive(Loop* loop, std::function<void()> task) {
  const std::lock_guard lock(all_loops_mutex);
  if (std::ranges::contains(all_loops(), loop)) loop->post(std::move(task));
}

void Loop::run_posted() {
  std::vector<std::function<void()>> tasks;
  {
    const std::lock_guard lock(posted_mutex_);
    tasks.swap(posted_);
  }
  for (auto& task : tasks) task();
}

void Loop::on_signal(int signal, std::function<void()> handler) {
  auto& entry = libuv_->signals.emplace_back(Libuv::Signal{{}, signal, std::move(handler)});
  uv_signal_init(uv(), &entry.handle);
  entry.handle.data = &entry;
  const auto on_raised = [](uv_signal_t* handle, int) { static_cast<Libuv::Signal*>(handle->data)->handler(); };
  uv_signal_start(&entry.handle, on_raised, signal);
}

bool Loop::watch(int fd, Watcher& watcher, uint32_t epoll_events) {
  epoll_event event{.events = epoll_events, .data = {.ptr = &watcher}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) == 0) return true;
  return errno == EEXIST && epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, fd, &event) == 0;
}

void Loop::unwatch_and_close(Descriptor& fd) {
  if (fd) epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd.get(), nullptr);
  fd.reset();
}

void Loop::drain() {
  draining_ = true;
  tell_residents(&Resident::on_drain);
}

void Loop::end_drain() { tell_residents(&Resident::on_drain_deadline); }

void Loop::tell_residents(void (Resident::*event)()) {
  std::vector<Resident*> present;
  for (Resident& resident : residents_) present.push_back(&resident);
  for (Resident* resident : present) {
    if (!resident->retired()) (resident->*event)();
  }
}

void Loop::destroy_residents() {
  retired_.splice(retired_.end(), residents_);
  retired_.clear_and_dispose(std::default_delete<Resident>());
}

}  // namespace fairlead::net
