#include "jump/key_folder.h"

#include <sys/stat.h>

#include <ctime>
#include <filesystem>
#include <format>
#include <set>

#include "net/file.h"

namespace fairlead::jump {
namespace {

// For what inotify cannot see: network file systems, and the far end of a link.
constexpr net::Duration kKeyPoll = std::chrono::milliseconds(500);
constexpr auto kSettle = std::chrono::milliseconds(20);
// A scan can fall between two steps of an update, so a key must stay away this long before its connections are ended.
constexpr auto kAbsence = std::chrono::milliseconds(150);

// A file may change again within one tick of its clock, so a recent one has no stamp.
std::string stamp_of(const struct stat& status) {
  if (std::time(nullptr) - status.st_ctim.tv_sec <= 2) return {};
  return std::format("{} {} {} {} {}", status.st_dev, status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

int errno_of(const std::runtime_error& error) {
  const auto* failure = dynamic_cast<const std::system_error*>(&error);
  return failure ? failure->code().value() : 0;
}

// These say nothing about the file.
bool is_passing(int code) {
  return code == EMFILE || code == ENFILE || code == ENOMEM || code == EIO || code == ESTALE;
}

}  // namespace

KeyFolder::KeyFolder(std::string folder, net::Duration stale_after, std::function<void()> on_change)
    : folder_(std::move(folder)), period_(std::min(stale_after, kKeyPoll)) {
  load();
  if (in_force_.empty()) net::say(std::format("there are no keys in {} yet, so nobody can log in", folder_));
  on_change_ = std::move(on_change);
  poll_.start(period_);
}

const Grant* KeyFolder::find(const std::string& fingerprint, const net::Address& client) const {
  const auto found = in_force_.find(fingerprint);
  if (found == in_force_.end()) return nullptr;
  const auto grant = std::ranges::find_if(found->second, [&](const Grant& each) { return each.admits(client); });
  return grant == found->second.end() ? nullptr : &*grant;
}

void KeyFolder::scan_soon() {
  if (!soon_.running()) soon_.start(kSettle);
}

void KeyFolder::scan() {
  poll_.start(period_);
  try {
    load();
    if (problems_.clear(folder_)) net::say(std::format("{} can be read again", folder_));
  } catch (const std::runtime_error& error) {
    problems_.set_once(folder_, {error.what(), "the keys that were last read stay in force"});
  }
}

void KeyFolder::load() {
  namespace fs = std::filesystem;
  std::error_code error;
  // By way of `.`, which fails if the folder can be listed but not entered.
  fs::directory_iterator entry(fs::path(folder_) / ".", error);
  if (!error) real_folder_ = fs::canonical(folder_, error);
  if (!error) watch_.add(real_folder_);
  std::set<std::string> paths;
  for (; !error && entry != fs::directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with("..")) paths.insert(fs::path(folder_) / name);  // the others are the kubelet's
  }
  if (error) throw std::system_error(error, "cannot read the keys in " + folder_);

  for (const auto& [path, file] : files_) paths.insert(path);
  bool changed = false;
  for (const std::string& path : paths) changed |= refresh(path);
  if (changed || !missing_since_.empty()) publish();
}

bool KeyFolder::refresh(const std::string& path) {
  try {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) net::throw_errno("cannot read " + path);
    if (!S_ISREG(status.st_mode)) return forget(path);
    File& file = files_[path];
    const std::string stamp = stamp_of(status);
    if (!stamp.empty() && stamp == file.stamp) return false;
    std::string text = net::read_file(path);
    // `... > FILE` empties the file before it fills it. What a writer only adds can count at once.
    watch_.catch_up();
    const bool unfinished = watch_.is_being_written(real_folder_ + path.substr(path.rfind('/')));
    if (unfinished && !text.starts_with(file.text)) return false;
    file.stamp = stamp;
    problems_.clear("read " + path);
    if (text == file.text) return false;
    KeyFile parsed = parse_key_file(path, text);
    problems_.set(path, std::move(parsed.problems));
    file.text = std::move(text);
    file.grants = std::move(parsed.grants);
    return true;
  } catch (const std::runtime_error& error) {
    if (errno_of(error) == ENOENT) return forget(path);
    const bool passing = is_passing(errno_of(error));
    problems_.set("read " + path, {{error.what(), passing ? "its keys stay as they were" : "it is ignored"}});
    return !passing && !std::exchange(files_[path], {}).grants.empty();
  }
}

bool KeyFolder::forget(const std::string& path) {
  problems_.clear(path);
  problems_.clear("read " + path);
  return files_.erase(path) > 0;
}

void KeyFolder::publish() {
  std::map<std::string, std::vector<Grant>> next;
  for (const auto& [path, file] : files_) {
    for (const Grant& grant : file.grants) {
      std::vector<Grant>& grants = next[grant.fingerprint];
      if (grants.empty() && !in_force_.contains(grant.fingerprint)) {
        net::say(std::format("added the key {} of {}", grant.fingerprint, path));
      }
      grants.push_back(grant);
    }
  }
  const net::Time now = net::Loop::current().now();
  std::erase_if(missing_since_, [&](const auto& entry) { return next.contains(entry.first); });
  for (auto& [fingerprint, grants] : in_force_) {
    if (next.contains(fingerprint)) continue;
    if (now - missing_since_.try_emplace(fingerprint, now).first->second < kAbsence) {
      next[fingerprint] = std::move(grants);
      poll_.start(std::min<net::Duration>(period_, kAbsence));
    } else {
      missing_since_.erase(fingerprint);
      net::say(std::format("removed the key {} of {}", fingerprint, grants.front().file));
    }
  }
  in_force_ = std::move(next);
  count_.set(std::ssize(in_force_));
  if (on_change_) on_change_();
}

}  // namespace fairlead::jump
