#include "kube/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "net/file.h"

namespace fairlead::kube {
namespace {

constexpr size_t kMostOutput = 1024 * 1024;
// The loop's libuv cannot start a process from outside its own turn, so the exit is polled for.
constexpr auto kExitPoll = std::chrono::milliseconds(10);
// A browser or an agent that it has started may keep the pipe open.
constexpr auto kPatienceForOutput = std::chrono::milliseconds(250);

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

void inherit(std::vector<std::string>& environment) {
  for (char** ours = environ; *ours; ++ours) {
    const std::string_view entry = *ours;
    const std::string_view name = entry.substr(0, entry.find('=') + 1);
    if (std::ranges::none_of(environment, [&](const std::string& set) { return set.starts_with(name); })) {
      environment.emplace_back(entry);
    }
  }
}

}  // namespace

ChildProcess::ChildProcess(std::vector<std::string> command, std::vector<std::string> environment, net::Duration limit,
                           OnExit on_exit)
    : on_exit_(std::move(on_exit)) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) net::throw_errno("cannot make a pipe");
  pipe_ = net::Descriptor(ends[0]);
  const net::Descriptor write_end(ends[1]);
  fcntl(pipe_.get(), F_SETFL, O_NONBLOCK);
  if (!net::Loop::current().watch(pipe_.get(), *this, EPOLLIN)) net::throw_errno("cannot watch a pipe");
  inherit(environment);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, write_end.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // Close-on-exec takes effect only after we go on, and libssh closes its sockets without telling the loop.
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);  // we ignore SIGPIPE
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  const int error = posix_spawnp(&pid_, command[0].c_str(), &actions, &attributes, pointers_to(command).data(),
                                 pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start it");
  deadline_.start(limit);
  poll_.start(kExitPoll);
}

ChildProcess::~ChildProcess() { stop(); }

void ChildProcess::stop() {
  poll_.stop();
  deadline_.stop();
  net::Loop::current().unwatch_and_close(pipe_);
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(std::exchange(pid_, 0), nullptr, 0);
}

void ChildProcess::on_events(uint32_t) {
  std::array<char, 4096> block;
  const ssize_t count = ::read(pipe_.get(), block.data(), block.size());
  if (count < 0) return;
  output_.append(block.data(), static_cast<size_t>(count));
  if (output_.size() > kMostOutput) return finish("it printed more than 1 MiB");
  if (count > 0) return;
  net::Loop::current().unwatch_and_close(pipe_);
  await_exit();
}

void ChildProcess::await_exit() {
  if (pid_ != 0) {
    if (waitpid(pid_, &status_, WNOHANG) == 0) return poll_.start(kExitPoll);
    pid_ = 0;
    if (pipe_) return poll_.start(kPatienceForOutput);
  }
  if (WIFSIGNALED(status_)) return finish("it was ended by signal " + std::to_string(WTERMSIG(status_)));
  finish(status_ == 0 ? "" : "it exited with " + std::to_string(WEXITSTATUS(status_)));
}

void ChildProcess::finish(const std::string& failure) {
  stop();
  on_exit_(net::as_text(std::exchange(output_, {})), failure);
}

}  // namespace fairlead::kube
