#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "jump/grant.h"
#include "kube/folder_watch.h"
#include "kube/problem_log.h"
#include "net/metrics.h"

namespace fairlead::jump {

// The keys in every file of a folder, followed as they change.
class KeyFolder {
 public:
  // Throws std::runtime_error if the folder cannot be read.
  KeyFolder(std::string folder, net::Duration stale_after, std::function<void()> on_change);

  // The first that lets this key in from there, or null. Valid for this turn of the loop.
  const Grant* find(const std::string& fingerprint, const net::Address& client) const;
  std::vector<kube::Problem> problems() const { return problems_.all(); }

 private:
  struct File {
    std::string stamp;  // empty if it must be read again
    std::string text;
    std::vector<Grant> grants;
  };

  void scan();
  // Throws std::runtime_error if the folder cannot be read.
  void load();
  // Each returns whether it changed anything.
  bool refresh(const std::string& path);
  bool forget(const std::string& path);
  void publish();
  void scan_soon();

  std::string folder_;
  std::string real_folder_;
  net::Duration period_;
  std::function<void()> on_change_;
  std::map<std::string, File> files_;
  std::map<std::string, std::vector<Grant>> in_force_;  // by fingerprint
  std::map<std::string, net::Time> missing_since_;      // of those in force
  kube::ProblemLog problems_;
  net::Gauge count_{"jump_keys", "Public keys that may log in."};
  kube::FolderWatch watch_{[this](const std::string&) { scan_soon(); }};
  net::Timer soon_{[this] { scan(); }};
  net::Timer poll_{[this] { scan(); }};
};

}  // namespace fairlead::jump
