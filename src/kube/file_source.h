#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "kube/folder_watch.h"
#include "kube/manifest.h"
#include "kube/problem_log.h"
#include "kube/store.h"

namespace fairlead::kube {

// Keeps the objects of files and folders in a Store.
class FileSource {
 public:
  // Reads them before it returns. Throws std::runtime_error if a path does not exist or, with `follow`, if a file
  // cannot be read whole.
  FileSource(std::vector<std::string> paths, bool follow, Store& store, ProblemLog& log);

 private:
  using Path = std::filesystem::path;
  // Device, inode, size, and the time of the last change.
  using Stamp = std::array<int64_t, 5>;

  struct File {
    std::string real_path;
    Stamp stamp{};
    std::vector<Change> objects;
    // The problems that it had when it was last applied in full. Unset until then.
    std::optional<std::set<std::string>> tolerated;
    std::optional<net::Time> vanished;
    bool is_whole = true;
  };
  struct Scan {
    std::set<std::string> real_paths;
    std::set<std::string> present;
    std::set<std::string> rewritten;
    std::vector<Problem> problems;
    bool changed = false;
  };

  Scan scan();
  void visit(const Path& path, const Path& real_path, bool named, Scan& scan);
  void visit_folder(const Path& path, const Path& real_path, Scan& scan);
  void drop_vanished(Scan& scan);
  void load(const std::string& path, File& file, const Stamp& stamp);
  void apply(const std::string& path, File& file, Manifest manifest);
  void report_duplicates();

  std::vector<std::string> paths_;
  Store& store_;
  ProblemLog& log_;
  std::map<std::string, File> files_;
  std::set<std::string> rewritten_;  // real paths; a file's times are too coarse to show every write
  std::optional<FolderWatch> watch_;
  net::Timer next_scan_{[this] { scan(); }};
};

}  // namespace fairlead::kube
