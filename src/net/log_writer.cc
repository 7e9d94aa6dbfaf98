#include "net/log_writer.h"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <condition_variable>
#include <format>
#include <mutex>

#include "net/descriptor.h"
#include "net/diagnostics.h"

namespace fairlead::net {
namespace {

constexpr size_t kMaxBacklog = 4 * 1024 * 1024;
constexpr auto kPatienceAtExit = std::chrono::seconds(1);

Descriptor open_for_append(const std::string& path) {
  return Descriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0640));
}

size_t count_lines(std::string_view text) { return static_cast<size_t>(std::ranges::count(text, '\n')); }

// Returns what could not be written.
std::string_view write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<size_t>(count));
    } else if (errno == EAGAIN) {  // whoever gave us the descriptor made it non-blocking
      pollfd room{fd, POLLOUT, 0};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      break;
    }
  }
  return bytes;
}

}  // namespace

struct LogWriter::State {
  void run() {
    std::string batch;
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [this] { return !backlog.empty() || reopen || stopping; });
      if (backlog.empty() && stopping) break;
      batch.clear();
      batch.swap(backlog);
      const bool rotate = std::exchange(reopen, false);
      const size_t missed = std::exchange(dropped, 0);
      lock.unlock();
      if (rotate) switch_file();
      const size_t lost = count_lines(write_all(fd, batch));
      if (fd != STDERR_FILENO) report(missed, lost);
      lock.lock();
    }
    finished = true;
    changed.notify_all();
  }

  void switch_file() {
    Descriptor next = open_for_append(path);
    if (!next) return say(std::format("cannot reopen {}: {}", path, describe_errno(errno)));
    file = std::move(next);
    fd = file.get();
  }

  void report(size_t missed, size_t lost) {
    if (lost > 0 && !failing) say("cannot write the log, so lines are being lost: " + describe_errno(errno));
    failing = lost > 0;
    if (missed > 0) say(std::format("dropped {} log lines because their reader is too slow", missed));
  }

  int fd = -1;
  Descriptor file;
  std::string path;
  bool failing = false;

  std::mutex mutex;
  std::condition_variable changed;
  std::string backlog;
  size_t dropped = 0;
  bool reopen = false;
  bool stopping = false;
  bool finished = false;
};

LogWriter::LogWriter(int fd) : state_(std::make_shared<State>()) {
  state_->fd = fd;
  thread_ = std::thread(&State::run, state_);
}

LogWriter::LogWriter(const std::string& path) : state_(std::make_shared<State>()) {
  state_->path = path;
  state_->file = open_for_append(path);
  if (!state_->file) throw_errno("cannot open the log file " + path);
  state_->fd = state_->file.get();
  thread_ = std::thread(&State::run, state_);
}

LogWriter::~LogWriter() {
  std::unique_lock lock(state_->mutex);
  state_->stopping = true;
  state_->changed.notify_all();
  const bool finished = state_->changed.wait_for(lock, kPatienceAtExit, [this] { return state_->finished; });
  lock.unlock();
  finished ? thread_.join() : thread_.detach();
}

void LogWriter::write(std::string_view lines) {
  const std::lock_guard lock(state_->mutex);
  if (state_->backlog.size() + lines.size() > kMaxBacklog) {
    state_->dropped += count_lines(lines);
    return;
  }
  state_->backlog += lines;
  state_->changed.notify_all();
}

void LogWriter::reopen() {
  const std::lock_guard lock(state_->mutex);
  state_->reopen = !state_->path.empty();
  state_->changed.notify_all();
}

}  // namespace fairlead::net
