#pragma once

#include <functional>
#include <map>
#include <string>

#include "net/loop.h"

namespace fairlead::kube {

// Tells at once when something in a set of folders changes, and knows which files a writer is still at.
// Paths are canonical.
class FolderWatch final : net::Watcher {
 public:
  // `on_event` is given the file that a writer has just closed, or an empty path for any other change.
  explicit FolderWatch(std::function<void(const std::string& closed)> on_event);

  void add(const std::string& folder);
  bool is_being_written(const std::string& path) const;
  // Takes in what has happened up to now.
  void catch_up();

 private:
  void on_events(uint32_t) override { catch_up(); }
  void note(int watch, uint32_t mask, const char* name);

  std::function<void(const std::string&)> on_event_;
  net::Descriptor inotify_;
  std::map<int, std::string> folders_;
  std::map<std::string, net::Time> last_writes_;
};

}  // namespace fairlead::kube
