#include "kube/folder_watch.h"

#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include <array>

namespace fairlead::kube {
namespace {

// `helm template > FILE` empties the file long before it fills it. But a writer may also never close its file.
constexpr auto kWriterPatience = std::chrono::seconds(30);

bool is_empty_file(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0;
}

}  // namespace

// Failures go unreported here and in add(): the owner also polls, as network file systems need.
FolderWatch::FolderWatch(std::function<void(const std::string&)> on_event)
    : on_event_(std::move(on_event)), inotify_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  net::Loop::current().watch(inotify_.get(), *this, EPOLLIN);
}

void FolderWatch::add(const std::string& folder) {
  constexpr uint32_t kEvents = IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE | IN_MOVE | IN_DELETE | IN_ATTRIB | IN_MOVE_SELF;
  const int watch = inotify_add_watch(inotify_.get(), folder.c_str(), kEvents | IN_ONLYDIR | IN_EXCL_UNLINK);
  if (watch >= 0) folders_[watch] = folder == "/" ? "" : folder;
}

bool FolderWatch::is_being_written(const std::string& path) const {
  const auto found = last_writes_.find(path);
  return found != last_writes_.end() && net::Loop::current().now() < found->second + kWriterPatience;
}

void FolderWatch::catch_up() {
  alignas(inotify_event) std::array<char, 4096> events;
  for (ssize_t size = 0; (size = ::read(inotify_.get(), events.data(), events.size())) > 0;) {
    for (const char* at = events.data(); at < events.data() + size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(at);
      note(event->wd, event->mask, event->len > 0 ? event->name : "");
      at += sizeof(inotify_event) + event->len;
    }
  }
}

void FolderWatch::note(int watch, uint32_t mask, const char* name) {
  if (mask & IN_Q_OVERFLOW) last_writes_.clear();
  const std::string path = folders_[watch] + '/' + name;
  if (mask & IN_IGNORED) folders_.erase(watch);
  if ((mask & IN_MODIFY) || ((mask & IN_CREATE) && is_empty_file(path))) {
    last_writes_[path] = net::Loop::current().now();
    return;
  }
  if (!(mask & IN_ATTRIB)) last_writes_.erase(path);
  on_event_((mask & IN_CLOSE_WRITE) ? path : "");
}

}  // namespace fairlead::kube
