#include "kube/file_source.h"

#include <sys/stat.h>

#include <format>

#include "net/ascii.h"
#include "net/file.h"

namespace fairlead::kube {
namespace {

namespace fs = std::filesystem;

constexpr auto kRescanInterval = std::chrono::seconds(2);
// Some editors save by moving the file away and writing a new one.
constexpr auto kVanishGrace = std::chrono::milliseconds(250);

// Hidden names include editors' scratch files, and the `..data` behind a mounted ConfigMap's links.
bool is_hidden(const fs::path& path) {
  return path.filename().native().starts_with('.') || path.filename() == "lost+found";
}

bool has_manifest_extension(const fs::path& path) {
  const std::string extension = net::to_lower(path.extension().native());
  return extension == ".yaml" || extension == ".yml" || extension == ".json";
}

fs::path resolve(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return error ? path : real;
}

Problem duplicate(Kind kind, const Meta& object, const Origin& first) {
  return {object.origin.text(), std::format("{} {} is ignored: it is already defined at {}", name_of(kind),
                                            object.key().text(), first.text())};
}

}  // namespace

FileSource::FileSource(std::vector<std::string> paths, bool follow, Store& store, ProblemLog& log)
    : paths_(std::move(paths)), store_(store), log_(log) {
  for (std::string& path : paths_) {
    if (path == "-") path = "/dev/stdin";
    if (access(path.c_str(), R_OK) != 0) net::throw_errno("cannot read " + path);
  }
  if (follow && !paths_.empty()) {
    watch_.emplace([this](const std::string& closed) {
      if (!closed.empty()) rewritten_.insert(closed);
      next_scan_.start({});
    });
  }
  const Scan first = scan();
  if (!follow) return;
  // What is lost may be a path's protection, and there is no last good content to keep.
  const auto refuse = [](const std::string& path) {
    throw std::runtime_error(path + " cannot be read whole; mend it, or move it away");
  };
  if (!first.problems.empty()) refuse(first.problems[0].place);
  for (const auto& [path, file] : files_) {
    if (!file.is_whole) refuse(path);
  }
}

FileSource::Scan FileSource::scan() {
  if (watch_) next_scan_.start(kRescanInterval);
  Scan scan;
  scan.rewritten = std::exchange(rewritten_, {});
  for (const std::string& path : paths_) {
    if (watch_) watch_->add(resolve(fs::absolute(path).parent_path()));
    visit(path, resolve(path), true, scan);
  }
  drop_vanished(scan);
  log_.set("folders", scan.problems);
  if (scan.changed) report_duplicates();
  return scan;
}

void FileSource::visit(const Path& path, const Path& real_path, bool named, Scan& scan) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    const int error = errno;
    // One that has just been deleted is no problem, but a link that has never led anywhere is: it may stand for a
    // folder.
    const bool is_there = error != ENOENT || lstat(path.c_str(), &status) == 0;
    if (is_there && !files_.contains(path))
      scan.problems.push_back({path, "cannot read it: " + net::describe_errno(error)});
    return;
  }
  const bool regular = S_ISREG(status.st_mode);
  if (!named && !S_ISDIR(status.st_mode) && !(regular && has_manifest_extension(path))) return;
  if (!scan.real_paths.insert(real_path).second) return;  // named twice, or a loop of links
  if (S_ISDIR(status.st_mode)) return visit_folder(path, real_path, scan);

  scan.present.insert(path);
  const auto [entry, is_new] = files_.try_emplace(path);
  File& file = entry->second;
  if (!regular && !is_new) return;  // a pipe can be read only once
  if (watch_ && std::exchange(file.real_path, real_path) != real_path) watch_->add(real_path.parent_path());
  const Stamp stamp{static_cast<int64_t>(status.st_dev), static_cast<int64_t>(status.st_ino), status.st_size,
                    status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
  file.vanished.reset();
  if (stamp == file.stamp && !scan.rewritten.contains(real_path)) return;
  load(path, file, stamp);
  scan.changed = true;
}

void FileSource::visit_folder(const Path& path, const Path& real_path, Scan& scan) {
  if (watch_) watch_->add(real_path);
  std::error_code error;
  std::set<fs::directory_entry> entries;
  for (fs::directory_iterator at(path, error); !error && at != fs::directory_iterator(); at.increment(error)) {
    if (!is_hidden(at->path())) entries.insert(*at);
  }
  if (error) {
    scan.problems.push_back({path, "cannot read the folder: " + error.message()});
    for (const auto& [known, file] : files_) {
      if (known.starts_with((path / "").native())) scan.present.insert(known);
    }
  }
  for (const fs::directory_entry& entry : entries) {
    visit(entry, entry.is_symlink(error) ? resolve(entry) : real_path / entry.path().filename(), false, scan);
  }
}

void FileSource::drop_vanished(Scan& scan) {
  const net::Time now = net::Loop::current().now();
  for (auto at = files_.begin(); at != files_.end();) {
    auto& [path, file] = *at;
    if (!scan.present.contains(path)) file.vanished = file.vanished.value_or(now);
    if (!file.vanished || now < *file.vanished + kVanishGrace) {
      if (file.vanished) next_scan_.start(kVanishGrace / 5);
      ++at;
      continue;
    }
    if (std::ranges::contains(paths_, path)) log_.say(path + " is gone, and its objects with it");
    apply(path, file, {});
    at = files_.erase(at);
    scan.changed = true;
  }
}

void FileSource::load(const std::string& path, File& file, const Stamp& stamp) {
  if (watch_ && watch_->is_being_written(file.real_path)) return;
  std::string content;
  try {
    content = net::read_file(path);
  } catch (const std::runtime_error& error) {
    if (access(path.c_str(), F_OK) != 0) return;
    file.is_whole = false;
    return log_.set("file " + path, {{path, error.what()}});
  }
  if (watch_) {
    // A writer may have come while we read.
    watch_->catch_up();
    if (watch_->is_being_written(file.real_path) || rewritten_.contains(file.real_path)) return;
  }
  file.stamp = stamp;
  // That is what a failed `helm template > FILE` leaves.
  if (content.empty() && !file.objects.empty())
    return apply(path, file, {.problems = {{path, "it is empty (delete it to remove its objects)"}}});
  if (content.empty() && watch_ && !file.tolerated) log_.say(path + " is empty");
  apply(path, file, parse_manifest(content, path));
}

void FileSource::apply(const std::string& path, File& file, Manifest manifest) {
  std::vector<Problem> problems = std::move(manifest.problems);
  std::set<std::string> faults;
  for (const Problem& problem : problems) faults.insert(problem.what);
  // What is missing from a file with a new fault may be what the fault hides.
  if (file.tolerated && !file.objects.empty() && !std::ranges::includes(*file.tolerated, faults)) {
    for (Problem& problem : problems) problem.what += "; keeping the file's last good content";
    return log_.set("file " + path, std::move(problems));
  }
  file.is_whole = manifest.whole;
  if (watch_ && !manifest.whole) {
    for (Problem& problem : problems) problem.what += "; none of the file is used";
    return log_.set("file " + path, std::move(problems));
  }
  file.tolerated = std::move(faults);

  const Text origin(path);
  std::map<Change, uint32_t> lines;
  for (Object& object : manifest.objects) {
    const Meta& meta = meta_of(object);
    const Kind kind = kind_of(object);
    if (const auto [first, added] = lines.try_emplace({kind, meta.key()}, meta.origin.line); !added) {
      problems.push_back(duplicate(kind, meta, {origin, first->second}));
      continue;
    }
    if (!meta.problem.empty()) {
      const Meta* earlier = store_.find_in(kind, meta.key(), origin);
      const bool keeps_earlier = earlier && earlier->problem.empty();
      if (keeps_earlier || !tells_own_problem(kind)) problems.push_back(problem_of(kind, meta));
      if (keeps_earlier) {
        problems.back().what += "; keeping its last good form";
        continue;
      }
    }
    store_.put(std::move(object));
  }
  for (const Change& earlier : std::exchange(file.objects, {})) {
    if (!lines.contains(earlier)) store_.erase(earlier.kind, earlier.key, origin);
  }
  file.objects.reserve(lines.size());
  for (const auto& [object, line] : lines) file.objects.push_back(object);
  log_.set("file " + path, std::move(problems));
}

void FileSource::report_duplicates() {
  std::vector<Problem> problems;
  for (const auto& [path, file] : files_) {
    const Text origin(path);
    for (const auto& [kind, key] : file.objects) {
      const Meta& seen = *store_.find(kind, key);
      // A file that was renamed is here under both names for a moment.
      if (seen.origin.file == origin || file.vanished || files_.at(seen.origin.file.str()).vanished) continue;
      problems.push_back(duplicate(kind, *store_.find_in(kind, key, origin), seen.origin));
    }
  }
  log_.set("duplicates", std::move(problems));
}

}  // namespace fairlead::kube
